"""The routing test sets that papers share: Kool et al.'s pickles, and rl4co's and RouteFinder's arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_KOOL_VRP = ("depot", "locs", "demand", "capacity")  # in rl4co's words
# RouteFinder leaves these out, or gives them these values, where a constraint is off.
_WHEN_OFF = {"demand_backhaul": 0, "open_route": 0, "service_time": 0, "distance_limit": np.inf}
_NEVER_HONOURED = {"num_depots": 1}
_ARRAYS = {"time_windows": "windows", "service_time": "service"}
_SCALARS = {"distance_limit": "limit", "max_length": "limit", "open_route": "is_open"}
_LARGEST_CAPACITY = 10_000  # that is tried, for demands that are shares of a vehicle


def kool_records(data: Any) -> Iterator[dict[str, Any]]:
    """The instances in a pickle, each a list of points or a tuple (depot, points, demands, capacity)."""
    if not isinstance(data, list):
        raise ValueError("it must hold a list of instances")
    for instance in data:
        if isinstance(instance, tuple) and len(instance) != len(_KOOL_VRP):
            raise ValueError("only Kool et al.'s TSP and CVRP files are read, and it has instances of another kind")
        yield dict(zip(_KOOL_VRP, instance, strict=True)) if isinstance(instance, tuple) else {"items": instance}


def in_our_words(example: dict[str, np.ndarray], has_variants: bool = False) -> dict[str, np.ndarray]:
    """An example of rl4co or RouteFinder, with the fields that the built-in routing tasks read.

    `has_variants` says that the task honours backhauls, open routes, a length limit and time windows.
    """
    if "locs" not in example or "items" in example:
        return example
    usual = _NEVER_HONOURED | ({"speed": 1, "backhaul_class": 1} if has_variants else _WHEN_OFF)
    on = [name for name, off in usual.items() if np.any(example.get(name, off) != off)]
    if not has_variants and "time_windows" in example and np.isfinite(example["time_windows"][..., -1]).any():
        on.append("time_windows")
    if on:
        raise ValueError(f"it has {on[0]}, a constraint that this task cannot honour")
    items = np.vstack([example["depot"], example["locs"]]) if "depot" in example else example["locs"]

    def with_depot(values: np.ndarray) -> np.ndarray:
        return np.pad(values, (int(len(items) > len(values)), 0))

    found = {"items": items} | {ours: example[name] for name, ours in _ARRAYS.items() if name in example}
    found |= {ours: np.asarray(example[name].reshape(-1)[0]) for name, ours in _SCALARS.items() if name in example}
    found |= {"prizes": with_depot(example["prize"])} if "prize" in example else {}
    demands = example.get("demand", example.get("demand_linehaul"))
    if demands is None:
        return found
    loads = np.stack([with_depot(demands), with_depot(example.get("demand_backhaul", 0 * demands))])
    capacity = example.get("capacity", example.get("vehicle_capacity", np.ones(()))).reshape(-1)[0]
    if (loads % 1).any():
        loads, capacity = _in_whole_numbers(loads / capacity if capacity <= 1 or loads.max() > 1 else loads)
    return found | {"demands": loads[0], "pickups": loads[1], "capacity": np.asarray(capacity)}


def _in_whole_numbers(shares: np.ndarray) -> tuple[np.ndarray, int]:
    """Sums of rounded shares could refuse a vehicle that is exactly full."""
    distinct, capacities = np.unique(shares).astype(np.float64), np.arange(1, _LARGEST_CAPACITY + 1)[:, None]
    fits = np.flatnonzero((np.abs(distinct - np.round(distinct * capacities) / capacities) <= 2e-7 * distinct).all(1))
    if not len(fits):
        raise ValueError(f"its demands are not whole numbers over a capacity of at most {_LARGEST_CAPACITY:,}")
    return np.round(shares * (fits[0] + 1)), int(fits[0] + 1)
