"""Training data that a run makes for itself: pieces of the local search's answers to drawn instances."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from ptrjax.decoding.cutting import Cutter, with_answer
from ptrjax.decoding.trail import Trail
from ptrjax.devices.machine import num_cores
from ptrjax.pointing.datasets import Dataset
from ptrjax.progress import new_bar
from ptrjax.recipes.pointing import Recipe
from ptrjax.tasks import Task
from ptrjax.tasks.constraints import DEPOT
from ptrjax.tasks.graph import Graph
from ptrjax.tasks.pieces import Piece, Pieces, check_rule
from ptrjax.training.epochs import Slot

_SLOTS = {False: 96, True: 72}  # by whether there are vehicles
_CUTS = {False: (24, 73), True: (12, 49)}
_DRAWN_AT_ONCE = 32
_MOST_BYTES = 8 * 10**9
_LABELS_PER_MINUTE, _STEPS_PER_LABEL = 50, 10  # by default; labelling then takes about a tenth of a CPU's time
_ROUNDS_PER_CITY, _ROUNDS_PER_CUSTOMER = 20, 500


def makes_labels(task: Task, recipe: Recipe, dataset: Dataset | None) -> bool:
    if recipe.labels and (dataset or not task.has_graph):
        raise ValueError("labels applies only to a tour or vehicle routing task that is given no data")
    return (recipe.decoder, recipe.objective) == ("window", "imitate") and dataset is None and task.has_graph


def _label_count(task: Task, recipe: Recipe) -> int:
    """How many instances to solve. Raises if they would not fit in memory."""
    by_budget = recipe.steps // _STEPS_PER_LABEL if recipe.steps else (recipe.minutes or 0) * _LABELS_PER_MINUTE
    count = recipe.labels or max(1, int(by_budget))
    each = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(jax.eval_shape(task.sample, jax.random.key(0))))
    if count * each > _MOST_BYTES:
        raise ValueError(
            f"{count:,} labels would take over 8 GB; at this size, give labels={_MOST_BYTES // each} or less"
        )
    return count


class Labels:
    """Solved instances. They depend only on the task and the recipe, so a resumed run makes the same ones."""

    def __init__(self, task: Task, recipe: Recipe) -> None:
        check_rule(task)
        count = _label_count(task, recipe)
        graphs = _drawn(task, count, recipe.seed)
        pool = ThreadPoolExecutor(num_cores())
        try:
            solved = new_bar(count, iterable=pool.map(_solved, graphs), desc="labelling", delay=5)
            self.cutters = list(map(Cutter, solved))
        finally:
            pool.shutdown(cancel_futures=True)
        self.task = Pieces(vehicles=graphs[0].demands is not None)
        self.slots = min(_SLOTS[self.task.vehicles], 2 * max(len(graph.nodes) for graph in graphs))
        self.example = self._pieces(np.zeros((1, 2), np.uint32))

    def draw(self, slot: Slot) -> Piece:
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), self.example)
        return jax.pure_callback(self._pieces, shapes, jax.random.bits(slot.key, (2,)), vmap_method="broadcast_all")

    def _pieces(self, seeds: np.ndarray) -> Piece:
        pieces = []
        for seed in np.asarray(seeds).reshape(-1, 2):
            random = np.random.default_rng(seed)
            cutter = self.cutters[random.integers(len(self.cutters))]
            count = int(random.integers(*_CUTS[self.task.vehicles]))
            cut = cutter.cut(cutter.nodes[random.integers(len(cutter.nodes))], count, self.slots, random)
            pieces.append(with_answer(cut, cutter.trail.graph.directed))
        return jax.tree.map(lambda *x: np.stack(x).reshape(*seeds.shape[:-1], *x[0].shape), *pieces)


def _drawn(task: Task, count: int, seed: int) -> list[Graph]:
    @jax.jit
    def sample(numbers: jax.Array) -> object:
        return jax.vmap(lambda x: task.sample(jax.random.fold_in(jax.random.key(seed), x)))(numbers)

    graphs = []
    for start in range(0, count, _DRAWN_AT_ONCE):
        batch = jax.device_get(sample(start + np.arange(_DRAWN_AT_ONCE)))
        graphs += [task.graph(jax.tree.map(lambda x, i=i: x[i], batch)) for i in range(_DRAWN_AT_ONCE)]
    return graphs[:count]


def _solved(graph: Graph) -> Trail:
    # Numba is slow to import, and only labelling needs it.
    from ptrjax.solver.local_search.annealing import Effort
    from ptrjax.solver.local_search.routes import polish_routes
    from ptrjax.solver.local_search.tours import polish_tour

    nodes = graph.nodes
    costs, order = graph.between(nodes[:, None], nodes), np.arange(len(nodes))
    if graph.demands is None:
        return Trail(graph, nodes[polish_tour(costs, order, Effort(_ROUNDS_PER_CITY * len(nodes)))])
    demands, room = graph.demands[nodes].astype(np.int64), -1
    routes: list[list[int]] = []
    for customer in polish_tour(costs[1:, 1:].copy(), order[:-1], Effort()) + 1:
        if demands[customer] > room:
            routes, room = [*routes, []], graph.capacity
        routes[-1].append(customer)
        room -= demands[customer]
    effort = Effort(_ROUNDS_PER_CUSTOMER * len(nodes))
    polished = polish_routes(costs, demands, graph.capacity, list(map(np.array, routes)), effort)
    return Trail(graph, nodes[np.concatenate([[DEPOT, *route] for route in polished])])
