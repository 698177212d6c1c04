"""The weights' notices: each training package's licence and copyright, and each licence's text once."""

import re
import textwrap
from typing import NamedTuple

from licences import Terms
from packages import Package

_INTRODUCTION = """\
The summarisers' weights were trained on the documented methods of these packages: Debian's source packages for Java,
and PyPI's wheels for Python. Their authors do not endorse ptrjax. scripts/gather_code writes this file from the
packages' own copyright files, metadata and NOTICE files. A long NOTICE is cut at [...]; the package has all of it.

The licences' texts follow the packages. Where several packages word a licence alike but for their names, its text is
given once, and applies to each with its own copyright holders."""
_ALIKE = 0.75  # the share of words in common, in two texts of one licence
_CLAUSES = {"endorse", "advertising", "acknowledgment", "acknowledgement"}  # tell the BSD licences apart
_LONGEST_NOTICE = 1500  # characters; the rest of a long one lists the libraries that come with its binaries
_FEWEST_WORDS = 40  # a shorter text only refers to a licence
_APACHE = re.compile(r"apache\W*(software )?(licen[sc]e\W*)?(v|version )?2|common-licenses/apache-2", re.I)


class Credit(NamedTuple):
    package: Package
    terms: list[Terms]  # of the files that were used
    notice: str  # its NOTICE file


def notices(credits: list[Credit]) -> str:
    texts: list[tuple[set[str], str]] = []

    def number(text: str) -> int:
        words = set(re.findall(r"[a-z]+", text.lower()))
        for place, (known, _) in enumerate(texts):
            if len(words & known) >= _ALIKE * len(words | known) and _CLAUSES.isdisjoint(words ^ known):
                return place + 1
        texts.append((words, textwrap.dedent(text).strip("\n")))
        return len(texts)

    every = (x.text for credit in credits for x in credit.terms)
    apache = min((x for x in every if _APACHE.search(x[:200]) and "END OF TERMS" in x), key=len, default="")
    entries = []
    for package, terms, notice in credits:
        lines = [f"{package.name} {package.version} ({package.language.title()})"]
        for name, copyrights, text in terms:
            is_apache = _APACHE.search(name) or (_APACHE.search(text) and not re.search(r"(?i)bsd|mit|expat", name))
            text = apache or text if is_apache else text
            lines.append(f"Licence: {name}" + (f" (text {number(text)})" if len(text.split()) >= _FEWEST_WORDS else ""))
            lines += (x if re.search(r"(?i)copyright|©", x) else f"Copyright {x}" for x in copyrights)
        lines += [f"NOTICE: {textwrap.shorten(notice, _LONGEST_NOTICE)}"] if notice.strip() else []
        entries.append("\n  ".join(lines))
    entries += (f"{f' Text {place + 1} ':=^80}\n\n{text}" for place, (_, text) in enumerate(texts))
    return re.sub(r"[ \t\r\f]+\n", "\n", "\n\n".join([_INTRODUCTION, *entries]) + "\n")
