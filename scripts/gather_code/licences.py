"""Reads a package's licence from its own copyright file or metadata, and refuses all but the permissive ones."""

import email
import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from debian import copyright as dep5

_PERMISSIVE = re.compile(
    r"apache|bsd|\bmit\b|expat|\bisc\b|\bpsf|python|zlib|public.domain|\bcc0|unlicense|\bedl|eclipse.distribution"
    r"|\bicu\b|unicode|w3c|hpnd|x11|ncsa|postgresql",
    re.I,
)
_COPYLEFT = re.compile(r"gpl|general public|\b[emc]pl\b|mozilla|eclipse public|cddl|eupl|proprietary", re.I)
# How a licence is known by its wording, where nothing names it.
_WORDINGS = {
    "Apache-2.0": r"apache (software )?licen[sc]e,? (v|version )?2|common-licenses/apache-2",
    "BSD": r"redistribution and use in source and binary forms",
    "MIT": r"permission is hereby granted, free of charge",
    "ISC": r"permission to use, copy, modify, and(/or)? distribute this software",
    "PSF": r"python software foundation license",
}
_LAST_WORDS = re.compile(
    r"SUCH\s+DAMAGES?\.|DEALINGS\s+IN\s+THE\s+SOFTWARE\.|END OF TERMS AND CONDITIONS"
    r"|PERFORMANCE\s+OF\s+THIS\s+SOFTWARE\."
)
_COPYRIGHT = re.compile(
    r"^[^\w\n]*(?:(?i:copyright:? *(?:\(c\)|©|\d)|(?:©|\(c\)) *\d)|Copyright:? (?!Holder|Lic|Not)[A-Z]).*", re.MULTILINE
)


class Terms(NamedTuple):
    """A licence under which some of a package's files come."""

    name: str
    copyrights: tuple[str, ...]
    text: str


def is_permissive(expression: str) -> bool:
    """Whether each part of an expression such as `MIT and (Apache-2.0 or GPL-2)` offers a permissive licence."""
    parts = (re.split(r"\bor\b(?![- ]later)|\|", part, flags=re.I) for part in re.split(r"(?i)\band\b", expression))
    return all(any(_PERMISSIVE.search(x) and not _COPYLEFT.search(x) for x in choices) for choices in parts)


def terms_by_file(documents: dict[str, str], files: Iterable[str]) -> dict[str, Terms]:
    """Returns the terms of those `files` that come under a permissive licence."""
    if "debian/copyright" in documents:
        found = _of_debian(documents["debian/copyright"], files)
    else:
        found = dict.fromkeys(files, _of_wheel(documents))
    return {file: terms for file, terms in found.items() if is_permissive(terms.name)}


def _of_debian(text: str, files: Iterable[str]) -> dict[str, Terms]:
    logging.getLogger("debian").setLevel(logging.ERROR)  # it remarks on the form of most files
    try:
        parsed = dep5.Copyright(text.splitlines(), strict=False)
        texts = {x.license.synopsis.lower(): x.license.text for x in parsed.all_license_paragraphs()}
        patterns = []
        for paragraph in parsed.all_files_paragraphs():
            name, wording = paragraph.license or ("", "")
            wording = wording or "\n\n".join(texts.get(x, "") for x in name.lower().split() if is_permissive(x))
            holders = (line.strip() for line in (paragraph.copyright or "").splitlines())
            patterns.append((paragraph, Terms(name, tuple(filter(None, holders)), wording)))
    except (
        dep5.Error,
        ValueError,
    ):  # free text cannot say which file has which licence, so all of it must be permissive
        upstream = re.split(r"(?i)\n.*\bdebian packaging\b", text)[0]
        name = "" if _COPYLEFT.search(upstream) else _named_by_wording(upstream)
        return dict.fromkeys(files, Terms(name, _copyrights(upstream), _first_licence(upstream)))
    found = {file: next((terms for x, terms in reversed(patterns) if x.matches(file)), None) for file in files}
    return {file: terms for file, terms in found.items() if terms}


def _of_wheel(documents: dict[str, str]) -> Terms:
    metadata = email.message_from_string(next(text for name, text in documents.items() if name.endswith("/METADATA")))
    field = str(metadata.get("License", "")).strip()
    files = sorted((name for name in documents if re.search(r"(?i)/(licen|copying)[^/]*$", name)), key=len)
    text = _first_licence(documents[files[0]] if files else field if "\n" in field else "")
    classifiers = [x.rpartition(":: ")[2] for x in metadata.get_all("Classifier", []) if x.startswith("License ::")]
    stated = " and ".join(x for x in classifiers if x not in ("OSI Approved", "Freely Distributable"))
    brief = field if "\n" not in field and (_PERMISSIVE.search(field) or _COPYLEFT.search(field)) else ""
    name = metadata.get("License-Expression") or brief or stated or _named_by_wording(text)
    is_contradicted = _COPYLEFT.search(stated) or (_COPYLEFT.search(text) and not _named_by_wording(text))
    author = re.sub(r"\s*<.*?>", "", str(metadata.get("Author") or metadata.get("Author-email") or ""))
    return Terms("" if is_contradicted else name, _copyrights(text) or (author,)[: bool(author)], text)


def _named_by_wording(text: str) -> str:
    spaced = " ".join(text.lower().split())
    return " and ".join(name for name, wording in _WORDINGS.items() if re.search(wording, spaced))


def _first_licence(text: str) -> str:
    """Cuts off the licences that follow a package's own, which are for the code that it bundles."""
    return text[: end.end()] if (end := _LAST_WORDS.search(text)) else text


def _copyrights(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(line.split()) for line in _COPYRIGHT.findall(text)))
