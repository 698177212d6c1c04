"""Joins a problem's fixed edges into paths."""

import collections
from collections.abc import Callable, Sequence


def fixed_chains(edges: Sequence[tuple[int, int]], directed: bool, describe: Callable[[int], str]) -> list[list[int]]:
    """Returns the paths that the edges form. Raises a ValueError if they fork or close a loop."""
    onward = collections.defaultdict(set)
    for source, target in edges if directed else [*edges, *(edge[::-1] for edge in edges)]:
        onward[source].add(target)
    entered = collections.Counter(target for targets in onward.values() for target in targets)
    most = 1 if directed else 2
    if crowded := [node for node in {*onward, *entered} if max(len(onward[node]), entered[node]) > most]:
        raise ValueError(f"the fixed edges at {describe(min(crowded))} cannot all lie on one path from the start")
    if loops := [source for source, target in edges if source == target]:
        raise ValueError(f"a fixed edge leads from {describe(loops[0])} to itself")
    chains, left = [], set(onward)
    for head in sorted(node for node in onward if entered[node] < most):
        if head in left:
            chains.append(chain := [head])
            while following := onward[chain[-1]] - set(chain[-2:]):
                chain.append(following.pop())
            left -= set(chain)
    if left:
        raise ValueError(f"the fixed edges close a loop at {describe(min(left))}")
    return chains
