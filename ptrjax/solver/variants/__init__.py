"""The kinds of problem that `solve` takes."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ptrjax.solver.variants.base import Named, Variant

# By `problem.kind`. Each is imported when it is first needed, with the libraries of its polish.
VARIANTS = {
    "tour": "tours:Tours",
    "routes": "routes:Routes",
    "day": "days:Days",
    "orienteering": "prizes:Prizes",
    "shop": "shops:Shops",
}


def variant_of(problem: "Named") -> "type[Variant[Any, Any]]":
    """The class that solves this kind of problem."""
    return pkgutil.resolve_name(f"{__name__}.{VARIANTS[problem.kind]}")
