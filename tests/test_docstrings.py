"""Every public name is documented, and the docstrings' examples run."""

import ast
import dataclasses
import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import ptrjax

ROOT = Path(__file__).parents[1]
MODULES = re.findall(r"automodule:: (\S+)", (ROOT / "docs" / "reference.md").read_text())


def exported(module):
    """What `__all__` lists or, in a module without one, the functions and classes that it defines."""
    own = [name for name, x in vars(module).items() if getattr(x, "__module__", None) == module.__name__]
    return {name: getattr(module, name) for name in getattr(module, "__all__", own) if not name.startswith("_")}


def is_ours(thing):
    return (inspect.isclass(thing) or inspect.isroutine(thing)) and thing.__module__.startswith("ptrjax")


PUBLIC = {
    f"{module}.{name}": thing
    for module in MODULES
    for name, thing in exported(importlib.import_module(module)).items()
    if is_ours(inspect.unwrap(thing))
}


def written_doc(thing):
    """The docstring in the source, since dataclasses and named tuples make one up."""
    return ast.get_docstring(ast.parse(inspect.getsource(thing)).body[0]) or ""


def entries(doc, section):
    """The names that are described under a heading such as `Args:`."""
    block = re.search(rf"^{section}:\n((?: .*\n?|\n)*)", doc, re.MULTILINE)
    return set(re.findall(r"^    \**(\w+): \S", block[1], re.MULTILINE)) if block else set()


def arguments(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def function_faults(function):
    doc = inspect.getdoc(function) or ""
    if not doc:
        yield "has no docstring"
    if wrong := entries(doc, "Args") ^ set(arguments(function)):
        yield f"Args lacks, or has too many of: {sorted(wrong)}"
    if inspect.signature(function).return_annotation is not None and not re.search(r"^Returns\b", doc, re.MULTILINE):
        yield "does not say what it returns"


def class_faults(cls):
    """A method may rely on the docstring that it overrides, and on the class's for arguments that recur."""
    if not written_doc(cls):
        yield "has no docstring"
    family = [base for base in cls.__mro__ if is_ours(base)]
    docs = [written_doc(base) for base in family]
    fields = [x.name for x in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else getattr(cls, "_fields", ())
    declared = {name for base in family for name in inspect.get_annotations(base) if not name.startswith("_")}
    if hasattr(cls, "setup"):
        declared -= {"parent", "name"}  # Flax adds them
    if missing := (set(fields) & declared).difference(*(entries(doc, "Attributes") for doc in docs)):
        yield f"Attributes lacks {sorted(missing)}"
    for name in sorted({name for base in family for name in vars(base)} - {"setup"}):
        versions = [function for base in family if (function := function_of(vars(base).get(name)))]
        if not versions or (name.startswith("_") and name != "__call__"):
            continue
        if not (own := [doc for function in versions if (doc := inspect.cleandoc(function.__doc__ or ""))]):
            yield f"{name} has no docstring"
            continue
        quoted = set(re.findall(r"`(\w+)`", "\n".join(own + docs)))
        if missing := set(arguments(versions[0])).difference(quoted, *(entries(doc, "Args") for doc in own)):
            yield f"{name} does not describe {sorted(missing)}"


def function_of(member):
    for holder in ("fget", "func", "__func__"):
        member = getattr(member, holder, member)
    return member if inspect.isfunction(member) and is_ours(member) else None


def faults(thing):
    return list(class_faults(thing) if inspect.isclass(thing) else function_faults(inspect.unwrap(thing)))


def test_every_public_name_is_documented():
    found = [f"{name}: {fault}" for name, thing in PUBLIC.items() for fault in faults(thing)]
    assert not found, "\n".join(found)


def test_the_reference_has_every_public_module():
    modules = [f"ptrjax.{name}" for name, thing in exported(ptrjax).items() if inspect.ismodule(thing)]
    assert set(modules) <= set(MODULES)


def test_an_undescribed_argument_or_field_is_found():
    def extended(text, width) -> str:
        pass

    extended.__doc__ = ptrjax.formats.printable.__doc__
    assert faults(extended) == ["Args lacks, or has too many of: ['width']"]
    assert faults(ptrjax.formats.problem.Column) == ["Attributes lacks ['cells', 'heading', 'is_unused']"]


def modules_with_examples():
    files = [file for file in sorted((ROOT / "ptrjax").rglob("*.py")) if ">>> " in file.read_text()]
    return [".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__") for file in files]


@pytest.mark.parametrize("module", modules_with_examples())
@pytest.mark.slow
def test_examples(module, tmp_path, monkeypatch):
    """Each starts from empty globals, so that it runs as a reader would type it."""
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(module), globs={"__name__": "__main__"})
    assert attempted and not failed
