"""Classical starts for the polish, as a control for the network's: greedy edges for tours, and savings for routes."""

import numpy as np

from ptrjax.solver.loads import whole_loads
from ptrjax.solver.local_search.costs import as_costs
from ptrjax.solver.local_search.neighbours import nearest


def classical_starts(problems, deadline, seed):
    """A `Proposer`."""
    return [[greedy_tour(problem) if problem.demands is None else savings_routes(problem)] for problem in problems]


class _Paths:
    """Paths that grow by joining ends. With directed costs, a tail is only joined to a head."""

    def __init__(self, loads, capacity, directed):
        self.loads, self.capacity, self.directed = loads.tolist(), capacity, directed
        self.other_end = list(range(len(loads)))
        self.links = [[] for _ in loads]
        self.is_left, self.is_entered = [False] * len(loads), [False] * len(loads)

    def join(self, sources, targets, keys):
        """Takes each edge that fits, in the order of `keys`."""
        order = np.argsort(keys, kind="stable")
        for a, b in zip(sources[order].tolist(), targets[order].tolist(), strict=True):
            if len(self.links[a]) == 2 or len(self.links[b]) == 2 or self.other_end[a] == b:
                continue
            load = self.loads[a] + self.loads[b]
            if load > self.capacity or (self.directed and (self.is_left[a] or self.is_entered[b])):
                continue
            head, tail = self.other_end[a], self.other_end[b]
            self.other_end[head], self.other_end[tail], self.loads[head], self.loads[tail] = tail, head, load, load
            self.is_left[a] = self.is_entered[b] = True
            self.links[a].append(b)
            self.links[b].append(a)

    def ends(self):
        return np.array([node for node, links in enumerate(self.links) if len(links) < 2])

    def __iter__(self):
        for head in self.ends().tolist():
            if not self.is_entered[head] if self.directed else head <= self.other_end[head]:
                path = [head]
                while onward := [node for node in self.links[path[-1]] if node not in path[-2:]]:
                    path += onward
                yield path


def _near_pairs(costs, rows, count):
    near = nearest(costs.among(rows), count)
    return np.repeat(rows, near.shape[1]), rows[near.ravel()]


def greedy_tour(problem):
    """The shortest edges that still fit in a tour, among each end's nearest ends."""
    costs, count = as_costs(problem), 10
    paths = _Paths(np.zeros(len(problem)), 0, costs.directed)
    while len(list(paths)) > 1:
        sources, targets = _near_pairs(costs, ends := paths.ends(), count)
        paths.join(sources, targets, costs.between(sources, targets))
        count *= 2 if len(paths.ends()) == len(ends) else 1
    return np.array(next(iter(paths)))


def savings_routes(problem):
    """Clarke and Wright's (1964) parallel savings, among each customer's nearest 100; or 30, on a huge problem."""
    costs, depot = as_costs(problem), problem.start
    paths = _Paths(*whole_loads(problem), costs.directed)
    if len(problem) > 2:
        sources, targets = _near_pairs(costs, problem.rows_from_start()[1:], 100 if len(problem) < 20_000 else 30)
        savings = costs.between(sources, depot) + costs.between(depot, targets) - costs.between(sources, targets)
        paths.join(sources[savings > 0], targets[savings > 0], -savings[savings > 0])
    return np.array([stop for path in paths if path != [depot] for stop in (*path, depot)], int)
