"""Takes from a package the documented methods that its own people wrote, and the files that state its licence."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from packages import Package, members

from ptrjax.corpus.languages import LANGUAGES
from ptrjax.corpus.words import code_words, first_sentence, sentence_words

_MOST_BYTES = 2**20  # of a file; larger ones are tables, or generated
_MOST_CHARACTERS = 20_000  # of a method
_MOST_WORDS = 40  # of a summary
_HEADER_BYTES = 3000
_LEGAL = re.compile(
    r"debian/copyright|NOTICE(\.txt|\.md)?|[^/]+\.dist-info/(METADATA|(.*/)?(licen[sc]e|copying|notice)[^/]*)", re.I
)
_TESTS = re.compile(
    r"(^|/)(\w+[-_])?(tests?|testsuite|testdata|testData|it|itests?|jtreg|fixtures)([-_]\w+|\d+)?/"
    r"|(^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$|(Tests?|TestCase|IT|/Test[A-Z]\w*)\.java$"
)
_COPIED = re.compile(
    r"(^|/)_*(vendor(ed|ing)?|extern(als?)?|third[-_]?party\w*|3rd[-_]?party|shaded|repackaged|bundled|site-packages"
    r"|debian|(auto)?generated[\w-]*|gen|petclinic|commons/cli|click)/|_pb2(_grpc)?\.py$|(^|/)(java|sun)/(util|lang)/",
    re.I,
)
_GENERATED = re.compile(
    rb"(?:auto(?:matically)?[- ]?|machine[- ]|(?:file|code|class) (?:is|was|has been) )generated|@generated"
    rb"|generated (?:by|from|automatically|code|file)|do not (?:edit|modify)"
)
_COPYLEFT = re.compile(
    rb"general public|\b[al]?gpl|mozilla public|\b[em]pl-|eclipse public|common public|\bcddl|common development"
)
_PLACEHOLDER = re.compile(
    r"(todo|fixme|xxx|deprecated|non javadoc|document me|description of the|insert the method|created (by|on)"
    r"|copyright|author|auto generated|test(s|ing)? (that|for|if)|see|inherited?|param)\b|.*\b(https?|noqa|pylint)\b"
)


def extracted(package: Package, work: Path) -> Path:
    """Parses a fetched package, unless that is done. Returns the JSON file with its `methods` and `documents`."""
    folder = package.folder(work)
    result = Path(f"{folder}.json")
    if result.exists():
        return result
    methods, documents = [], {}
    for name, data in members(folder, lambda name: _LEGAL.fullmatch(name) or _is_wanted(name, package)):
        if _LEGAL.fullmatch(name):
            documents[name] = data.decode(errors="replace")
        elif package.split == "none" or _is_usable(data):
            methods += _methods(package, name, data)
    partial = result.with_suffix(".part")
    partial.write_text(json.dumps({"methods": methods, "documents": documents}))
    return partial.rename(result)


def _is_wanted(name: str, package: Package) -> bool:
    is_own = package.split == "none" or not (_TESTS.search(name) or _COPIED.search(name))
    return name.endswith(LANGUAGES[package.language].suffix) and is_own


def _is_usable(data: bytes) -> bool:
    header = data[:_HEADER_BYTES].lower()
    may_be_documented = len(data) <= _MOST_BYTES and any(mark in data for mark in (b"/**", b'"""', b"'''"))
    return may_be_documented and not _GENERATED.search(header) and not _COPYLEFT.search(header)


def _methods(package: Package, name: str, data: bytes) -> Iterator[dict[str, str]]:
    language = LANGUAGES[package.language]
    try:
        file = language.parse(language.decode(data), name)
    except ValueError:  # not text
        return
    for method in () if file.is_broken else file.methods:
        if not method.has_body or len(method.code) > _MOST_CHARACTERS:
            continue
        sentence = _sentence(language.sentence(method.documentation)) if method.documentation else ""
        if sentence or package.split == "none":
            pair = file.pair(method, (), "")
            yield {
                "id": f"{package.name}/{pair.id}",
                "project": package.name,
                "file": name,
                "name": pair.name,
                "owner": pair.owner,
                "language": pair.language,
                "code": pair.text,
                "docstring": sentence,
                "summary": sentence_words(sentence),
                "hash": hashlib.sha1(" ".join(code_words(method.code)).encode()).hexdigest()[:16],
            }


def _sentence(plain: str) -> str:
    """A sentence as it is spelt, which reads back from JSON lines as the same words; empty if it is no summary."""
    summary = sentence_words(plain)
    if not summary or not summary.isascii() or summary.count(" ") >= _MOST_WORDS or _PLACEHOLDER.match(summary):
        return ""
    spellings = (" ".join(text.split()) + "." for text in (plain, re.sub(r"[<>@&*{}]", " ", plain)))
    return next((text for text in spellings if first_sentence(text) == summary), "")
