"""The routing test sets that papers share: Kool et al.'s pickles, and rl4co's and RouteFinder's arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_KOOL_VRP = ("depot", "locs", "demand", "capacity")  # in rl4co's words
# RouteFinder leaves these out, or gives them these values, where a constraint is off.
_WHEN_OFF = {"demand_backhaul": 0, "open_route": 0, "service_time": 0, "distance_limit": np.inf, "num_depots": 1}
_LARGEST_CAPACITY = 10_000  # that is tried, for demands that are shares of a vehicle


def kool_records(data: Any) -> Iterator[dict[str, Any]]:
    """The instances in a pickle, each a list of points or a tuple (depot, points, demands, capacity)."""
    if not isinstance(data, list):
        raise ValueError("it must hold a list of instances")
    for instance in data:
        if isinstance(instance, tuple) and len(instance) != len(_KOOL_VRP):
            raise ValueError("only Kool et al.'s TSP and CVRP files are read, and it has instances of another kind")
        yield dict(zip(_KOOL_VRP, instance, strict=True)) if isinstance(instance, tuple) else {"items": instance}


def in_our_words(example: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """An example of rl4co or RouteFinder, with the fields that the built-in routing tasks read."""
    if "locs" not in example or "items" in example:
        return example
    on = [name for name, off in _WHEN_OFF.items() if np.any(example.get(name, off) != off)]
    if "time_windows" in example and np.isfinite(example["time_windows"][..., -1]).any():
        on.append("time_windows")
    if on:
        raise ValueError(f"it has {on[0]}, a constraint that this task cannot honour")
    items = np.vstack([example["depot"], example["locs"]]) if "depot" in example else example["locs"]
    demands = example.get("demand", example.get("demand_linehaul"))
    if demands is None:
        return {"items": items}
    capacity = example.get("capacity", example.get("vehicle_capacity", np.ones(()))).reshape(-1)[0]
    if (demands % 1).any():
        demands, capacity = _in_whole_numbers(demands / capacity if capacity <= 1 or demands.max() > 1 else demands)
    return {
        "items": items,
        "demands": np.pad(demands, (int(len(items) > len(demands)), 0)),
        "capacity": np.asarray(capacity),
    }


def _in_whole_numbers(shares: np.ndarray) -> tuple[np.ndarray, int]:
    """Sums of rounded shares could refuse a vehicle that is exactly full."""
    distinct, capacities = np.unique(shares).astype(np.float64), np.arange(1, _LARGEST_CAPACITY + 1)[:, None]
    fits = np.flatnonzero((np.abs(distinct - np.round(distinct * capacities) / capacities) <= 2e-7 * distinct).all(1))
    if not len(fits):
        raise ValueError(f"its demands are not whole numbers over a capacity of at most {_LARGEST_CAPACITY:,}")
    return np.round(shares * (fits[0] + 1)), int(fits[0] + 1)
