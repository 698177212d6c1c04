"""Checking settings against their annotations, with the validators of attrs.

A field's range is part of its type, as in `Annotated[float, validators.le(1)]`.
"""

import functools
import math
import operator
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from attrs import validators

Count = Annotated[int, validators.gt(0)]
Positive = Annotated[float, validators.gt(0), validators.lt(math.inf)]
NonNegative = Annotated[float, validators.ge(0), validators.lt(math.inf)]
Share = Annotated[float, validators.ge(0), validators.le(1)]


def find_fault(kind: type, values: Mapping[str, Any]) -> str | None:
    """What is wrong with the first value that does not fit the field of its name, if anything."""
    hints = typing.get_type_hints(kind, include_extras=True)
    try:
        for name, value in values.items():
            _validator(hints[name])(None, types.SimpleNamespace(name=name), value)
    except ValueError as error:
        return str(error.args[0])
    return None


def validate(kind: type, values: Mapping[str, Any]) -> None:
    if fault := find_fault(kind, values):
        raise ValueError(fault)


def _validator(hint: Any) -> Callable[..., Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return validators.and_(_validator(arguments[0]), *filter(callable, arguments[1:]))
    if origin is Literal:
        return validators.in_(arguments)
    if types.NoneType in arguments and origin in (typing.Union, types.UnionType):
        rest = functools.reduce(operator.or_, (x for x in arguments if x is not types.NoneType))
        return validators.optional(_validator(rest))
    return functools.partial(_check_scalar, arguments if origin in (typing.Union, types.UnionType) else (hint,))


def _check_scalar(kinds: tuple[Any, ...], _: Any, field: Any, value: Any) -> None:
    """`validators.instance_of` would take True for an int, and refuse 1 for a float. Other types are not checked."""
    is_number = float in kinds and type(value) is not bool and isinstance(value, int | float)
    if set(kinds) <= {bool, int, float, str} and not (type(value) in kinds or is_number):
        raise ValueError(f"{field.name!r} must be of type {kinds[0].__name__}: {value!r}")
