"""Exact answers for small instances, by dynamic programming over the subsets of items (Held and Karp, 1962)."""

import jax.numpy as jnp
import numpy as np
from jax import Array

MAX_ITEMS = 16


def costs_to_go(costs: Array, following: Array, finish: Array, give_up: float = np.inf) -> Array:
    """Tabulates the least cost of finishing, for every set of remaining items and each of S states.

    Args:
        costs: [N, S], the cost of taking each item in each state.
        following: [N, S], the state that taking it leads to.
        finish: [S], the cost of ending with no item left.
        give_up: the cost of ending while items are left.

    Returns:
        [2^N, S]. Bit i of the row's index is set if item i is left.
    """
    count = len(costs)
    if count > MAX_ITEMS:
        raise ValueError(f"Exact answers are found for up to {MAX_ITEMS} items, not {count}. Teach it from a file.")
    subsets = np.arange(2**count)
    table = jnp.zeros((len(subsets), len(finish))).at[0].set(finish)
    for size in range(1, count + 1):
        layer = subsets[np.bitwise_count(subsets) == size]
        members = np.nonzero(layer[:, None] >> np.arange(count) & 1)[1].reshape(-1, size)
        onward = table[(layer[:, None] ^ 1 << members)[..., None], following[members]]
        table = table.at[layer].set(jnp.minimum((costs[members] + onward).min(1), give_up))
    return table


def totals(table: Array, left: Array, costs: Array, following: Array) -> Array:
    """Returns, for each item, the least cost of finishing if it is taken next; infinity for one that is not `left`.

    `table` is from `costs_to_go`. `costs` and `following` [N] are the current state's columns of its arguments.
    """
    bits = 1 << jnp.arange(len(left))
    return jnp.where(left, costs + table[(bits * left).sum() & ~bits, following], jnp.inf)
