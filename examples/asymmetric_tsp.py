"""Asymmetric TSP, which the network knows only by its pair features.

`python asymmetric_tsp.py [MINUTES]` trains it, and compares it with nearest neighbour and the optimum.
"""

import dataclasses
import sys

import jax
import jax.numpy as jnp
import numpy as np

import ptrjax
from ptrjax.tasks import Features, Task


@dataclasses.dataclass(frozen=True)
class AsymmetricTSP(Task):
    """An instance is a matrix of costs from row to column: the shortest paths over uniform arcs, as in MatNet."""

    size: int = 20

    def sample(self, key):
        arcs = jax.random.uniform(key, (self.size, self.size)) * (1 - jnp.eye(self.size))
        return jax.lax.fori_loop(0, self.size, lambda via, x: jnp.minimum(x, x[:, via, None] + x[via]), arcs)

    def features(self, costs):
        pairs = (costs - costs.mean()) / costs.std()
        return Features(jnp.zeros((self.size, 1)), jnp.ones(self.size, bool), pairs=pairs[..., None])

    def cost(self, costs, choices):
        return costs[choices, jnp.roll(choices, -1)].sum()


def nearest_neighbour(costs, start):
    """The cost of always going on to the cheapest city."""
    tour = [start]
    while len(tour) < len(costs):
        tour.append(min(set(range(len(costs))) - set(tour), key=costs[tour[-1]].__getitem__))
    return costs[tour, np.roll(tour, -1)].sum()


def optimum(costs):
    """The least cost: solves the assignment problem, and forbids its subtours until it has none."""
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse.csgraph import connected_components

    one, ones = np.eye(len(costs)), np.ones(len(costs))
    constraints = [LinearConstraint(np.vstack([np.kron(one, ones), np.kron(ones, one)]), 1, 1)]
    while True:
        found = milp(
            costs.ravel(),
            constraints=constraints,
            integrality=1,
            bounds=(0, 1 - one.ravel()),
            options={"mip_rel_gap": 0},
        )
        count, labels = connected_components(found.x.reshape(costs.shape) > 0.5)
        if count == 1:
            return found.fun
        subtours = labels == np.arange(count)[:, None]
        constraints += [LinearConstraint(np.outer(x, ~x).ravel(), lb=1) for x in subtours]


def compare(run, count):
    """Prints each method's mean cost and gap on the first `count` test instances."""
    matrices = np.asarray(run.task.test_set()[:count], np.float64)
    best = np.array([optimum(x) for x in matrices])
    greedy = np.array([[nearest_neighbour(x, start) for start in range(len(x))] for x in matrices])
    print(f"{'optimum':32}{best.mean():.3f}")
    for name, starts in ("one start", 1), ("every start", run.task.size):
        costs = greedy[:, :starts].min(1)
        print(f"{'nearest neighbour, ' + name:32}{costs.mean():.3f}{np.mean(costs / best - 1):8.2%}")
        found = run.evaluate(count=count, starts=starts, reference=best)
        print(f"{'network, ' + name:32}{found['cost']:.3f}{found['gap_percent'] / 100:8.2%}")


if __name__ == "__main__":
    compare(ptrjax.train(AsymmetricTSP(), minutes=float(sys.argv[1]) if sys.argv[1:] else 10.0), count=1000)
