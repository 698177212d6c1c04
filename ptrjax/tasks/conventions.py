"""Infers the conventions of labelled outputs: whether they are closed, repeat items, or leave items out.

If the examples nearly agree, or look padded, each function raises a ValueError that names the setting to give.
"""

import itertools
from collections.abc import Mapping

import numpy as np

_RARE = 0.02  # exceptions in up to this share of the examples are more likely mistakes than a convention

Outputs = Mapping[int, list[int]]  # by the example's number, from 1
Items = Mapping[int, np.ndarray]


def is_closed(outputs: Outputs) -> bool:
    """Returns whether every output ends with its first index."""
    open_ones = [number for number, x in outputs.items() if len(x) < 2 or x[0] != x[-1]]
    return not _are_common(open_ones, outputs, "does not end with its first index", "closed=false")


def has_repeats(outputs: Outputs, items: Items) -> bool:
    """Returns whether outputs name an item more than once."""
    repeating = [number for number, x in outputs.items() if len(set(x)) < len(x)]
    if not repeating:
        return False
    settled = "or set repeats=true if it is meant."
    if all(len(x) == len(items[n]) and set(x) <= {0, 1} for n, x in outputs.items()):
        raise ValueError(f"Each output has a 0 or 1 for every item, like a mask. Give the items' indices, {settled}")
    if _end_in_filler(outputs, repeating):
        raise ValueError(
            f"The outputs look padded, as example {repeating[0]}'s is with {outputs[repeating[0]][-1]}. "
            f"Pad them with -1, {settled}"
        )
    return _are_common(repeating, outputs, "names an item twice", "repeats=true")


def _end_in_filler(outputs: Outputs, repeating: list[int]) -> bool:
    """Whether the outputs look padded: of one length, and repeating only in a last run of one index."""
    widths = {len(x) for x in outputs.values()}
    bodies = (_without_last_run(outputs[number]) for number in repeating)
    all_zeros = all(outputs[number][-1] == 0 for number in repeating)
    if len(widths) > 1 or not (all_zeros or widths.pop() > 2):  # a pair such as a span may well name one item twice
        return False
    if all_zeros:  # a round trip may close before its padding
        return all(len(set(x)) >= len(x) - (x[:1] == x[-1:]) for x in bodies)
    ends_in_run = all(outputs[number][-1] == outputs[number][-2] for number in repeating)
    return ends_in_run and all(len(set(x)) == len(x) for x in bodies)


def _without_last_run(output: list[int]) -> list[int]:
    return list(itertools.dropwhile(lambda index: index == output[-1], reversed(output)))[::-1]


def leaves_items_out(outputs: Outputs, items: Items) -> bool:
    """Returns whether outputs, which must have no repeats, may end before they have named every item."""
    short = [number for number, x in outputs.items() if len(x) != len(items[number])]
    if not short:
        return False
    if all(set(outputs[n]) == set(range(len(outputs[n]))) for n in short):
        left_out = np.concatenate([items[n][len(outputs[n]) :].ravel() for n in short])
        if len(short) > 1 and len(np.unique(left_out)) == 1:
            raise ValueError(
                f"The items look padded: all that the outputs leave out are {left_out[0]:g} and come last, as in "
                f"example {short[0]}. Give their `lengths`, or set stops=true if they are real."
            )
    return _are_common(short, outputs, "leaves items out", "stops=true")


def _are_common(exceptions: list[int], outputs: Outputs, what: str, setting: str) -> bool:
    """Whether there are any exceptions. Raises if there are so few that they may be mistakes."""
    if 0 < len(exceptions) <= _RARE * len(outputs):
        raise ValueError(
            f"The output of example {exceptions[0]} {what}, unlike {len(outputs) - len(exceptions):,} of the "
            f"{len(outputs):,}. Correct the data, or set {setting} if it is meant."
        )
    return bool(exceptions)
