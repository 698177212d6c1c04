"""The first sentence of a Python docstring, in reStructuredText, Google's or NumPy's style, or Markdown."""

import re

_LONGEST = 4000  # characters that are looked at
_DOT = "\0"  # stands for a dot that ends no sentence
# What may come before the summary: a directive with its indented lines, a signature, or a title's overline.
_PREAMBLE = re.compile(
    r"\A(?:\s*+(?:\.\. [\w:-]+::.*(?:\n.*\S.*)*|[\w.]+\(.*\)(?: *-+> *\S.*)?(?=\n)|[-=~*#]{3,}(?=\n)))*\s*"
)
_HEADINGS = (
    "Args|Arguments|Parameters|Params|Keyword[ ]Arg(?:ument)?s|Returns?|Yields?|Raises|Examples?|Notes?|Attributes"
    "|See[ ][Aa]lso|Usage|Inputs?|Outputs?|Warnings?|References|TODO"
)
_SECTION = re.compile(
    rf"""^[ \t]*(?:$|(?:{_HEADINGS})[ ]?:|:\w[^:`\n]*:(?!`)|[@\\](?:param|type|returns?|rtype|raises?|ivar)\b
    |>>>|\.\.[ ]|```|[-*+][ ]|\d\.[ ]|[-=~^]{{3,}}|(?:{_HEADINGS})[ \t]*\n[ \t]*[-=]{{3}})
    |[ ]:(?:param|returns?|rtype|raises)\b""",
    re.MULTILINE | re.VERBOSE,
)
_QUOTED = re.compile(r"(?::(?P<role>[\w:+-]{1,30}):)?(?P<marks>`{1,2})(?P<text>[^`]+)(?P=marks)(?:__?(?!\w))?")
_LINK = re.compile(r"(?<!\w)\[([^\[\]]+)\](?:\([^()\s]*\)|\[[\w.]*\])")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,2})(\w[^*]*)(?<=\S)\1(?![\w*])")
_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bw\.r\.t)(?<!\ba\.k\.a)(?<!\bet al)(?<!\bcf)\.(?:\s|$)"
    r"|[?!](?:\s+(?=(?-i:[A-Z]))|$)|::(?:\s|$)|[\u3002\uff0e\uff01\uff1f\u0964\u06d4]",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(
    r"(?:[,(:-]|\b(?:an?|the|and|or|of|to|in|on|for|from|with|by|as|at|is|are|if|into|that|this|given|using))$"
)
_OPENER = re.compile(r"(?:The|This|These|It|If|When|For|In|Note|See|An?|Returns?|Raises|Used?|Should|Will|We|You)\b")
_SHORT_LINE = 55  # a line that is wrapped is longer


def docstring_sentence(docstring: str) -> str:
    """Returns a docstring's first sentence on one line, without its markup and its full stop."""
    text = _PREAMBLE.sub("", re.sub(r"[\0\b\f]", "", docstring[:_LONGEST]))
    text = _QUOTED.sub(_quoted_text, _SECTION.split(text, maxsplit=1)[0])
    text = _EMPHASIS.sub(r"\2", _LINK.sub(r"\1", re.sub(r" ?\[\w+\]_", "", text)))
    lines = [line.strip() for line in _END.split(text, maxsplit=1)[0].split("\n")]
    count = next((i for i in range(1, len(lines)) if _begins_sentence(lines[i], lines[i - 1])), len(lines))
    return " ".join(" ".join(lines[:count]).replace(_DOT, ".").split()).rstrip(".:")


def _quoted_text(match: re.Match[str]) -> str:
    """The text of inline code, of a link, or of a role such as :class:`~a.B`, which gives the last name alone."""
    text = match["text"]
    if len(match["marks"]) == 1 and (titled := re.fullmatch(r"(.*\S)\s+<[^<>]+>", text, re.DOTALL)):
        text = titled[1]
    elif (match["role"] or text[0] == "~") and re.fullmatch(r"[~!]?[\w.]+(\(\))?", text) and match["role"] != "file":
        text = text.lstrip("~!").rpartition(".")[2]
    return text.replace(".", _DOT).replace("\n", " ")


def _begins_sentence(line: str, before: str) -> bool:
    """Whether a line begins a new sentence, though the line before it has no full stop."""
    if not re.match(r"[A-Z][a-z]*(?:[ ,:]|$)", line) or _UNFINISHED.search(before):
        return False
    return len(before) < _SHORT_LINE or bool(_OPENER.match(line))
