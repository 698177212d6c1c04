"""Improving answers to routing problems of any size, by decoding pieces of them again.

Every piece has the same shape, so one compiled program serves all problems.
"""

import functools
import math
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any

import jax
import numpy as np

from ptrjax.base import Params
from ptrjax.decoding.cutting import INDEXED_ABOVE, Cut, Cutter
from ptrjax.decoding.merging import merge
from ptrjax.decoding.rollout import decode
from ptrjax.decoding.trail import Trail
from ptrjax.devices import hosts
from ptrjax.devices.sharding import device_mesh, replicate, sharded_map
from ptrjax.nets import Policy
from ptrjax.tasks.constraints import DEPOT
from ptrjax.tasks.graph import Graph
from ptrjax.tasks.pieces import Piece, Pieces

_CUTS = {False: 48, True: 24}  # by whether there are vehicles, whose loads make a large piece hard to better
_SLOTS = {False: 72, True: 40}
_TEMPERATURE = {False: 0.5, True: 1.0}
# Pieces that overlap spoil each other's changes, so few are decoded together. It does not depend on the devices.
_AT_ONCE, _NODES_FOR_THOSE = 4, 512
_AT_ONCE_ON_GPU = 256
_GROWTH = 3  # of a tour's nodes from one level to the next
_COARSE_SHARE = 0.5  # of the passes, which each level before the last gets

_Plan = Generator[list[Cut], np.ndarray, np.ndarray]  # asks for pieces to be decoded, and ends with a closed path


def rebuild(
    net: Policy,
    params: Params,
    graphs: Sequence[Graph],
    paths: Sequence[np.ndarray | None],
    seeds: Sequence[int],
    passes: Sequence[float],
    deadline: float | None = None,
    report: Callable[[float], object] = lambda share: None,
) -> list[np.ndarray]:
    """Closed paths, as a `Trail` has them, that cost at most what `paths` do. For None, one is built from nothing.

    The graphs are all tours or all routes. In a pass, as many edges are cut as there are nodes. A `deadline`, a reading
    of `time.monotonic`, ends the passes early. `report` gets each share of the work as it is done.
    """
    program, started = _program(net, Pieces(vehicles=graphs[0].demands is not None)), time.monotonic()

    def is_past(share: float) -> bool:
        return bool(deadline and hosts.max_over_hosts(time.monotonic() > started + share * (deadline - started)))

    params = replicate(params, device_mesh(jax.device_count()))
    randoms, found = [np.random.default_rng(seed) for seed in seeds], {}
    plans = {
        index: _plan(*job, is_past, lambda share: report(share / len(graphs)))
        for index, job in enumerate(zip(graphs, paths, passes, randoms, strict=True))
    }
    decoded: dict[int, Any] = dict.fromkeys(plans)
    while True:
        asked = {}
        for index, choices in decoded.items():
            try:
                asked[index] = plans[index].send(choices)
            except StopIteration as stop:
                found[index] = stop.value
        if not asked:
            return [found[index] for index in plans]
        pieces = jax.tree.map(lambda *x: np.stack(x), *(cut.piece for cuts in asked.values() for cut in cuts))
        keys = np.concatenate([randoms[i].integers(2**32, size=(len(x), 2), dtype=np.uint32) for i, x in asked.items()])
        choices, feasible = program(params, (pieces, keys))
        if not feasible.all():
            raise ValueError("The model found no valid answer; its parameters may not be finite")
        decoded = dict(zip(asked, np.split(choices, np.cumsum([len(x) for x in asked.values()])[:-1]), strict=True))


@functools.lru_cache(maxsize=16)
def _program(net: Policy, task: Pieces) -> Callable[..., Any]:
    def join(params: Params, batch: tuple[Piece, jax.Array]) -> tuple[jax.Array, jax.Array]:
        paths = decode(net, params, task, batch[0], key=batch[1], temperature=_TEMPERATURE[task.vehicles], record=False)
        return paths.choices[:, 0], paths.feasible[:, 0]

    on_cpu = jax.default_backend() == "cpu"
    return sharded_map(join, max(1, _AT_ONCE // jax.device_count()) if on_cpu else _AT_ONCE_ON_GPU)


def _plan(
    graph: Graph,
    path: np.ndarray | None,
    passes: float,
    random: np.random.Generator,
    is_past: Callable[[float], bool],
    report: Callable[[float], object],
) -> _Plan:
    """Routes begin as one for each customer. A tour begins with a sample of its nodes, and grows level by level.

    A new answer gets its `least` passes however short the time.
    """
    nodes, sizes = random.permutation(graph.nodes), [len(graph.nodes)]
    num_cuts, slots = _CUTS[graph.demands is not None], _SLOTS[graph.demands is not None]
    if path is not None:
        least = 0
    elif graph.demands is not None:
        path, least = np.column_stack([np.full(len(nodes) - 1, DEPOT), graph.nodes[1:]]).ravel(), 2
    else:
        while sizes[0] > num_cuts:
            sizes.insert(0, math.ceil(sizes[0] / _GROWTH))
        path, least = nodes[: sizes[0]], 2 if len(nodes) <= INDEXED_ABOVE else 1
    if passes == math.inf and len(nodes) <= INDEXED_ABOVE:
        least *= 4  # only the clock ends these, and compiling may have used up its time
    if len(graph.nodes) < 3:
        return path
    weights = np.array([_COARSE_SHARE * size for size in sizes[:-1]] + sizes[-1:])
    for size, work, share in zip(sizes, passes * weights, weights.cumsum() / weights.sum(), strict=True):
        trail = Trail(graph, _grown(graph, path, nodes[len(path) : size]))
        cutter, covered, done = Cutter(trail), np.full(len(trail.place), np.inf), 0
        covered[cutter.nodes] = random.random(len(cutter.nodes))
        count = _AT_ONCE * max(1, size // _NODES_FOR_THOSE)
        while done < least * size or (done < work and not is_past(share)):
            cuts = []
            for _ in range(count):  # each where the fewest have been, so that they hardly overlap
                cuts.append(cutter.cut(centre := int(covered.argmin()), num_cuts, slots, random))
                reached = np.concatenate([[centre], cuts[-1].entries, cuts[-1].exits])
                covered[reached] += 1 + random.random(len(reached))
            for cut, choices in zip(cuts, (yield cuts), strict=True):
                merge(trail, cut, choices)
            report(max(0, min(step := count * min(num_cuts, size), work - done)) / (passes * weights.sum()))
            done += step
        path = trail.path
    return path


def _grown(graph: Graph, tour: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each new node goes beside the nearest one of the tour, on the cheaper side."""
    if not len(new):
        return tour
    if graph.points is not None and len(graph.nodes) > INDEXED_ABOVE:
        from scipy.spatial import KDTree  # slow to import

        nearest = KDTree(graph.points[tour]).query(graph.points[new])[1]
    else:
        nearest = (graph.between(new[:, None], tour) + graph.between(tour, new[:, None])).argmin(1)
    edges = nearest - np.arange(2)[:, None]
    sources, targets = tour[edges], tour[(edges + 1) % len(tour)]
    arriving, leaving = graph.between(sources, new), graph.between(new, targets)
    side = (arriving + leaving - graph.between(sources, targets)).argmin(0), np.arange(len(new))
    places = edges[side] + 0.5 + 0.49 * (arriving - leaving)[side] / ((arriving + leaving)[side] + 1e-300)
    return np.append(tour, new)[np.append(np.arange(len(tour)), places).argsort(kind="stable")]
