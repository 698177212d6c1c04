"""Python source, and what Java and Python share: opening files, listing folders, and corpora that have both."""

import ast
import gzip
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptrjax.corpus import read_pairs
from ptrjax.corpus.docstrings import docstring_sentence
from ptrjax.corpus.languages import open_source, parse_source, source_files

MODULE = '''\
"""A module."""
import typing

@functools.cache
@route("/a")
async def fetch_rows(url):
    # a remark
    """Fetch all the rows."""
    def inner(): return 1
    return inner

class Box:
    @typing.overload
    def get(self, key: int) -> int: ...
    def get(self, key):
        r"Get " "the item for `key`."; return self.items[key]

    class Lid:
        def shut(self):
            """Shut the lid firmly."""

    def size(self):
        f"""Not a {docstring}."""
        return len(
self.items)

def last(): b"not one either"
'''
METHODS = [
    (4, "fetch_rows", "shelf", "fetch all the rows"),
    (9, "inner", "shelf", ""),
    (15, "get", "Box", "get the item for key"),
    (19, "shut", "Lid", "shut the lid firmly"),
    (22, "size", "Box", ""),
    (27, "last", "shelf", ""),
]
JAVA = "class A { /** Counts the rows. */ int count() { return n; } }"
PYTHON = 'def total(rows):\n    """Add up the rows."""\n    return sum(rows)\n'


def described(file):
    return [(int(x.id.split(":")[1]), x.name, x.owner, x.summary) for x in file.pairs()]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def archive(path, files):
    with zipfile.ZipFile(path, "w") as file:
        for name, text in files.items():
            file.writestr(name, text)
    return path


def test_python_s_functions_owners_and_docstrings():
    file = parse_source(MODULE, "shelf/__init__.py")
    assert described(file) == METHODS and file.is_parsed
    assert [x.name for x in file.pairs(undocumented=True)] == ["inner", "size", "last"]
    assert [x.name for x in file.methods if not x.has_body] == ["shut"]
    get = file.pairs()[2]
    assert (get.text, get.language, get.project) == (
        "def get(self, key):\n    return self.items[key]",
        "python",
        "shelf",
    )


def test_a_docstring_leaves_no_trace_in_the_code_or_its_tree():
    [documented], [bare] = (parse_source(x).pairs() for x in (PYTHON, "def total(rows):\n    return sum(rows)"))
    assert (documented.text, list(documented.tree)) == (bare.text, list(bare.tree))
    assert list(documented.code) == ["def", "total", "rows", "return", "sum", "rows"]


def test_java_s_owners_and_undocumented_methods():
    code = "class A { /** Short. */ A() {} enum B { X; /** */ void f() { new C() { void g() {} }; } } void h() {} }"
    file = parse_source(code, "A.java")
    assert [(x.name, x.owner) for x in file.pairs()] == [("A", "A"), ("f", "B"), ("g", "B"), ("h", "A")]
    assert [x.name for x in file.pairs(undocumented=True)] == ["f", "g", "h"]


@pytest.mark.parametrize("fault", ["x = (1,", "x = 'open", "if x", "]"])
def test_a_syntax_error_is_reported_and_the_rest_is_read(fault, caplog):
    file = parse_source(f"def bad():\n    {fault}\n{MODULE.partition('import typing\n')[2]}", "shelf.py")
    file.report()
    assert described(file) == METHODS and file.is_broken
    assert "shelf.py: line 2 does not parse as Python, so bad is left out" in caplog.text


def test_syntax_that_is_newer_than_the_grammar_is_no_fault():
    text = MODULE.replace("import typing", "type Pair[T = int] = tuple[T, T]")
    try:
        ast.parse(text)
    except SyntaxError:
        pytest.skip("this Python does not know it either")
    file = parse_source(text, "shelf.py")
    assert (described(file), file.fault, file.is_parsed) == (METHODS, "", False)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, len(MODULE)), st.integers(0, 9), st.text("()[]'\"\\\n\t #:@é", max_size=3))
def test_damage_never_hides_a_function_that_comes_before_it(place, length, insert):
    file = parse_source(f"{PYTHON}x = 1\n{MODULE[:place]}{insert}{MODULE[place + length :]}", "a.py")
    assert described(file)[0] == (1, "total", "a", "add up the rows")


@pytest.mark.parametrize(
    ("docstring", "sentence"),
    [
        ("\n    Return the mean, e.g. of ``a. b``. More.\n", "Return the mean, e.g. of a. b"),
        ("Make a :class:`~pkg.mod.Frame` or :ref:`a view <views>`.", "Make a Frame or a view"),
        (":meth:`Box.get` for `many` keys, as in `the paper <x.html>`_ [1]_.", "get for many keys, as in the paper"),
        ("Load a **saved** [`Model`] as [the guide](a.md) says.", "Load a saved [Model] as the guide says"),
        ("Add two numbers\n    Args:\n        a: the first.", "Add two numbers"),
        ("Add two numbers\n    :param a: the first.", "Add two numbers"),
        ("Add two numbers\n    Parameters\n    ----------\n    a : int", "Add two numbers"),
        ("Add two numbers\n    >>> add(1, 2)", "Add two numbers"),
        ("Add two numbers\n    They may be complex.", "Add two numbers"),
        ("Add two numbers of a\n    Python list.", "Add two numbers of a Python list"),
        ("Is the box empty? If so, say.", "Is the box empty"),
        ("add(a, b) -> int\n\nAdd *args* and `*rest`.", "Add args and *rest"),
        (".. deprecated:: 1.2\n    Use sum.\n\nAdd them, like this::\n\n    1 + 2", "Add them, like this"),
        ("Args:\n    a: the first.", ""),
    ],
)
def test_a_docstring_s_first_sentence(docstring, sentence):
    assert docstring_sentence(docstring) == sentence


@pytest.mark.parametrize(
    ("header", "codec", "encoding"),
    [("", "utf-8-sig", None), ("# coding: cp1250 č\n", "cp1250", None), ("#!x\n# coding=cp1250\n", "cp1250", "cp1251"),
     ("# č\n", "cp1250", "cp1250")],
)  # fmt: skip
def test_a_python_file_may_declare_its_encoding(tmp_path, header, codec, encoding):
    (tmp_path / "a.py").write_bytes((header + PYTHON.replace("Add", "Sečti")).replace("\n", "\r\n").encode(codec))
    assert open_source(tmp_path / "a.py", encoding).pairs()[0].summary == "sečti up the rows"


def test_an_unknown_encoding_or_language_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"a\.py: unknown encoding: klingon"):
        open_source(write(tmp_path, {"a.py": "# coding: klingon\n"}) / "a.py")
    with pytest.raises(ValueError, match="language must be java or python, not 'c'"):
        parse_source("", language="c")


def test_the_suffix_or_else_the_code_decides_the_language(tmp_path):
    write(tmp_path, {"script": PYTHON, "A.txt": JAVA})
    (tmp_path / "a.py.gz").write_bytes(gzip.compress(b"x = 1"))
    assert [open_source(tmp_path / x).language.name for x in ("script", "A.txt", "a.py.gz")] == [
        "python",
        "java",
        "python",
    ]


def test_only_a_project_s_own_source_files_are_listed(tmp_path):
    own = ["a.py", "build/B.java", "env/c.py"]
    others = [
        ".git/a.py",
        ".a.py",
        "v/pyvenv.cfg",
        "v/bin/a.py",
        "lib/site-packages/a.py",
        "node_modules/A.java",
        "a.pyi",
    ]
    write(tmp_path, dict.fromkeys(own + others, ""))
    (tmp_path / "loop").symlink_to(tmp_path)
    assert source_files(tmp_path) == [tmp_path / name for name in own]
    assert source_files(tmp_path / "a.pyi") == [tmp_path / "a.pyi"]
    with pytest.raises(FileNotFoundError):
        source_files(tmp_path / "missing")


def test_a_corpus_may_be_a_python_file_folder_or_archive(tmp_path):
    folder = write(tmp_path / "project", {"test/a.py": PYTHON, "v/pyvenv.cfg": "", "v/B.java": JAVA, "v/b.py": PYTHON})
    archive(folder / "classes.jar", {"A.class": ""})
    wheel = archive(tmp_path / "a.whl", {"a.py": PYTHON, "B.java": JAVA})
    for path in (folder, folder / "test/a.py", wheel, archive(tmp_path / "a.zip", {"a.py": PYTHON})):
        assert [(x.name, x.summary, x.split) for x in read_pairs(path)] == [("total", "add up the rows", None)]


def test_java_or_a_corpus_file_comes_before_python_unless_the_language_is_given(tmp_path, caplog):
    line = json.dumps({"code": "int count() {}", "docstring": "Counts the rows.", "func_name": "a.A.count"})
    both = {"A.java": JAVA, "a.py": PYTHON}
    lines = write(tmp_path / "lines", {"train.jsonl": line, "a.py": PYTHON})
    for path in (write(tmp_path / "both", both), archive(tmp_path / "both.zip", both), lines):
        caplog.clear()
        assert [(x.name, x.owner) for x in read_pairs(path)] == [("count", "A")]
        assert "Skipped 1 Python file in" in caplog.text
        assert [x.name for x in read_pairs(path, language="python")] == ["total"]
    with pytest.raises(ValueError, match="holds no Java source"):
        list(read_pairs(lines, language="java"))
