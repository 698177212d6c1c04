"""The first sentence of a documentation comment, as plain text."""

import html
import re

_LONGEST = 4000  # characters that are looked at
_END = "\0"  # marks the place where an inline tag ends the sentence
_COMMENT_MARKS = re.compile(r"^\s*/\*+|\*+/\s*$|^[ \t]*\*+", re.MULTILINE)
_BRACE = re.compile(r"(\{@\w+|[{}])")
_HTML_TAG = re.compile(r"</?\w[^<>]*>")
_BLOCK_TAG = re.compile(
    r"^\s*@\w|\s@(param|return|throws|exception|see|since|deprecated)\b|^\s*:(param|returns?|rtype|raises)\b",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)\.(\s|$)|[\0\u3002\uff0e\uff01\uff1f\u0964\u06d4]"
    r"|(?<=\S)\s*(</?(p|pre|ul|ol|table|h\d)\b|\n\s*(\n|(Args|Returns|Raises):))",
    re.IGNORECASE,
)
_PACKAGES = {"javax", "org", "com", "android", "www"}
_EXTENSIONS = {"xml", "txt", "json", "html", "java", "jar", "zip", "csv", "properties", "py", "js", "com", "org"}
_OPENERS = {"the", "this", "these", "it", "a", "an", "if", "when", "for", "in", "note", "returns", "see", "use"}


def plain_first_sentence(documentation: str) -> str:
    """Returns the first sentence of a `/** */` comment, of `///` comments in Markdown, or of plain text."""
    text = documentation[:_LONGEST].lstrip()
    if text.startswith("///"):
        text = _from_markdown(re.sub(r"^[ \t]*///", "", text, flags=re.MULTILINE))
    elif text.startswith("/*"):
        text = re.sub(r"\\u+([0-9a-fA-F]{4})", lambda x: chr(int(x[1], 16)), _COMMENT_MARKS.sub(" ", text))
    else:
        text = _COMMENT_MARKS.sub(" ", text)
        text = text if re.search(r"\w[.,(]|\{@", text) else _without_spacing(text)
    # An HTML comment after a full stop is Javadoc's way to say that the sentence goes on.
    text = _without_inline_tags(re.sub(r"<!--.*?-->", lambda _: "<i>", text, flags=re.DOTALL))
    text = re.sub(r"\A(\s|<i>)*", "", _BLOCK_TAG.split(text, maxsplit=1)[0])
    return html.unescape(_HTML_TAG.sub(" ", _SENTENCE_END.split(text, maxsplit=1)[0]))


def _without_inline_tags(text: str) -> str:
    """Replaces Javadoc's inline tags with their text. They nest, except inside `{@code}`."""
    openings, contents = [""], [""]

    def close() -> None:
        opening, content = openings.pop(), contents.pop()
        contents[-1] += _inline_text(opening[2:], content.strip()) if opening[1:] else f"{{{content}}}"

    for piece in _BRACE.split(text):
        if piece.startswith("{"):
            is_text = "{@code" in openings or "{@literal" in openings
            openings.append("{" if is_text else piece)
            contents.append(piece[1:] if is_text else "")
        elif piece == "}" and len(openings) > 1:
            close()
        else:
            contents[-1] += piece
    while len(openings) > 1:
        close()
    return contents[0]


def _inline_text(tag: str, content: str) -> str:
    if tag in ("inheritDoc", "snippet"):
        return _END
    if tag in ("code", "literal"):
        return _unbroken(html.escape(content))
    if tag in ("link", "linkplain", "value"):
        reference, label = re.match(r"([^\s(]*)(?:\([^)]*\))?\s*(.*)", content, re.DOTALL).groups()  # type: ignore[union-attr]
        content = label or re.split(r"[.#]", reference)[-1]
    elif tag == "index":
        content = re.match(r'"[^"]*"|\S*', content)[0]  # type: ignore[index]
    content = _unbroken(_HTML_TAG.sub(" ", content))
    return {"return": f"returns {content}{_END}", "summary": f"{content}{_END}"}.get(tag, content)


def _unbroken(text: str) -> str:
    """Replaces the characters that could end a sentence with spaces."""
    return re.sub(r"[.@\n\u3002]", " ", text)


def _from_markdown(text: str) -> str:
    text = re.sub(r"\n\s*(?:[-*+] |```|#+ )", "\n\n", text.strip())  # a list, code or a heading ends a paragraph
    text = re.sub(r"(`+)(.+?)\1", lambda x: _unbroken(html.escape(x[2])), text, flags=re.DOTALL)
    text = re.sub(r"\[([^\[\]]+)\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])", lambda x: _unbroken(x[1]), text)
    return re.sub(r"(?<!\w)\[([^\[\]\s(]+(?:\([^)]*\))?)\]", r"{@link \1}", text)


def _without_spacing(text: str) -> str:
    """Mends text that a tokeniser has spaced, such as `a { @ link java . util . Map } , e . g . this`."""
    text = re.sub(r"< (/ )?(\w+)( \w+ = [^<>]*)? (?:/ )?>", lambda x: f"<{'/' if x[1] else ''}{x[2]}>", text)
    text = re.sub(r"\{ @ ?(link\w*) ([^{}]*)", lambda x: f"{{@{x[1]} " + re.sub(r" ?([.#(]) ", r"\1", x[2]), text)
    text = re.sub(r"& (\w+) ;", r"&\1;", text.replace("{ @ ", "{@").replace("{ @", "{@").replace(" @ ", " @"))
    tokens = ["", "", *text.split(" "), "", "", ""]
    has_capitals = text[:1].isupper()
    for place, token in enumerate(tokens):
        if token == "." and _is_inside_a_name(tokens[place - 2 : place + 4], has_capitals):
            tokens[place] = _END + "." + _END
    return re.sub(rf" ?{_END} ?", "", " ".join(tokens).strip())


def _is_inside_a_name(tokens: list[str], has_capitals: bool) -> bool:
    """Whether the third token, a dot, belongs to an abbreviation, a number or a dotted name and ends no sentence."""
    earlier, before, _, after, *later = tokens
    follows_dot = "." in earlier
    if before.lower() in ("", "a", "the", "vs") or (follows_dot and before in ("g", "e")):
        return bool(after)
    if not after[:1].isalnum() or after.lower() in _OPENERS:
        return False
    if before[-1].isdigit() and after[0].isdigit():
        return True
    if has_capitals and after[0].islower():
        return True
    goes_on = (later[0] == "." and not after[0].isupper()) or later == ["(", ")"]
    return follows_dot or goes_on or before in _PACKAGES or after in _EXTENSIONS
