"""A whole decoding step in one call on a CPU: the query, the glimpse, the pointer, the noise and the choice.

It visits only the items that a rollout may choose. The rule is not in it, so it serves any task.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ptrjax.base import Position
from ptrjax.kernels.attention.cpu import PANEL, padded_head_size, resize_heads
from ptrjax.kernels.masks import num_words
from ptrjax.kernels.pointer.cpu import clipped_and_gain
from ptrjax.kernels.rollout.base import Network, RolloutOptions
from ptrjax.kernels.simd.launch import Floats, Ints, Mask, Result, launch, num_splits

CHUNK = 16  # rollouts that go through one stage before the next; a power of two


class Arguments(NamedTuple):
    """A task takes one of `splits` shares of an instance's rollouts. The tables are [B, panels, N, 64]."""

    rollouts: int
    splits: int
    items: int
    panels: int
    head_size: int
    num_states: int
    clipped: int
    gain: float
    first_table: Floats
    last_table: Floats
    state_table: Floats  # [panels, S, 64]
    keys: Floats
    values: Floats
    pointer: Floats
    bias: Floats
    first: Ints
    last: Ints
    allowed: Mask  # boolean
    state: Floats
    running: Mask
    seeds: Ints
    forced: Ints
    choices: Ints
    log_probs: Floats
    words: Ints


def in_panels(network: Network, num_heads: int) -> Network:
    """The tables as `step` reads them, with each panel interleaved. This is done once, before the loop."""

    def arranged(table: Array) -> Array:
        table = resize_heads(table, num_heads, padded_head_size(table.shape[-1] // num_heads))
        table = jnp.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, -table.shape[-1] % PANEL)])
        quarters = table.reshape(*table.shape[:-1], -1, 4, 4, 4).swapaxes(-3, -2)
        return quarters.reshape(*table.shape[:-1], -1, PANEL).swapaxes(-3, -2)

    return Network(*(None if x is None else arranged(x) for x in network[:-1]), network.bias)  # type: ignore[arg-type, call-arg]


def network_fields(
    tables: Network, head_size: int, clip: float | None, temperature: float, position: Position
) -> tuple[Any, ...]:
    """The fields from `items` to `state`, which a step and the scoring of paths share."""
    _, panels, items, _ = tables.keys.shape
    state = None if tables.state is None else position.state
    sizes = items, panels, head_size, 0 if state is None else state.shape[-1]
    return *sizes, *clipped_and_gain(clip, temperature), *tables, *position[:3], state


def step(
    tables: Network,
    settings: RolloutOptions,
    head_size: int,
    position: Position,
    running: Array,
    seeds: Array | None,
    forced: Array | None,
) -> tuple[Array, Array, Array]:
    """For positions [B, R]: the choices, their log-probabilities, and the packed masks.

    `seeds` are this step's. A row that is not running, or has nothing allowed, chooses -1 with log-probability 0.
    """
    (batch, panels, items, _), shape = tables.keys.shape, running.shape
    work = 3 * running.size * items * panels * PANEL
    splits = num_splits(batch, 4 * work, shape[1] // 8)
    fields: tuple[Any, ...] = (
        shape[1],
        splits,
        *network_fields(tables, padded_head_size(head_size), settings.clip, settings.temperature, position),
        *(running, seeds, forced),
        *(Result(shape), Result(shape), Result((*shape, num_words(items)))),
    )
    record = Arguments(*fields)
    scratch = CHUNK * (32 + panels * PANEL + 5 * (items + 47))
    found = launch("ptrjax.kernels.rollout.numba:step", record, tasks=batch * splits, work=work, scratch=scratch)
    return found.choices, found.log_probs, found.words.view(jnp.uint32)
