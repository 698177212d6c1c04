"""The check of a task."""

import functools
import inspect
import json
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ptrjax.base import NONE, Features, Instance, Mean, Tokens
from ptrjax.decoding import Decoded, Step, Stepper, Walker, rollout_seeds, run_loop, teach
from ptrjax.decoding.fused_rollout import why_not_fused
from ptrjax.kernels import unpack_mask
from ptrjax.nets.tokens import check_tokens
from ptrjax.tasks import ElementwiseRule, Task, Walk
from ptrjax.tasks.pieces import check_rule
from ptrjax.testing.faults import TaskError, calling, require

_require, _calling = functools.partial(require, TaskError), functools.partial(calling, TaskError)

_ROLLOUTS = 4  # random paths through each instance


def check_task(task: Task, instances: Instance = None, *, count: int | None = None, seed: int = 0) -> list[str]:
    """Checks a task by taking random paths through a batch of its instances.

    It checks the settings, the features, the rule, and whichever of `cost`, `rewards`, `targets`, `symmetries`,
    `metrics`, `graph` and `is_valid` the task defines.

    Args:
        task: the task to check.
        instances: a batch of instances to check it on. By default they are drawn with `task.sample`.
        count: how many instances to draw (32 by default), or the most to take from `instances` (all by default).
        seed: the seed of the instances and the paths.

    Returns:
        Remarks on what is legal but may not be meant, such as a rule that the rollout kernel cannot run.

    Raises:
        TaskError: at the first fault.

    Examples:
        >>> from ptrjax.tasks import Task
        >>> from ptrjax.testing import check_task
        >>> class Aimless(Task):
        ...     pass
        >>> check_task(Aimless())
        Traceback (most recent call last):
        ptrjax.testing.faults.TaskError: There is nothing to learn: define cost, rewards or targets
    """
    _check_settings(task)
    if count is not None and count < 1:
        raise ValueError(f"count must be at least 1, not {count}")
    instances = some_instances(task, instances, count, seed)
    walker = Walker(task.rule, instances, _check_features(task, instances))
    _check_rule(walker)
    with _calling("the rule"):
        paths = jax.device_get(jax.jit(lambda: _random_paths(walker, seed))())
    remarks = _check_endings(walker, paths)
    if task.has_cost:
        remarks += _check_costs(task, walker, paths)
    if task.defines("targets"):
        _check_teacher(task, walker)
    _check_metrics(task, instances, paths)
    if task.has_graph:
        _check_graph(task, walker, paths)
    if task.defines("is_valid"):
        _check_validity(task, jax.device_get(instances), paths)
    if isinstance(task.rule, ElementwiseRule) and (reason := why_not_fused(walker)):
        remarks.append(f"The rollout kernel cannot run this rule, so the scan will: {reason}.")
    return remarks


def some_instances(task: Task, instances: Instance, count: int | None, seed: int) -> Instance:
    """The first `count` of the instances or, if they are None, as many new ones."""
    if instances is None:
        count = count or 32
        with _calling("sample(key)"):
            instances = jax.jit(jax.vmap(task.sample))(jax.random.split(jax.random.key(seed), count))
        varies = count < 2 or any(np.any(x != x[0]) for x in jax.tree.leaves(instances))
        _require(varies, "sample(key) gives the same instance for every key. Draw with jax.random, not numpy.random.")
    return jax.tree.map(lambda x: jnp.asarray(x)[:count], instances)


def _check_settings(task: Any) -> None:
    _require(isinstance(task, Task), f"Pass an instance of a subclass of Task, not {task!r}")
    lost = inspect.get_annotations(type(task)) and "__dataclass_fields__" not in vars(type(task))
    _require(not lost, f"{type(task).__name__} has fields, so it needs @dataclasses.dataclass(frozen=True)")
    try:
        hash(task), json.dumps(task.settings())
    except TypeError as error:
        raise TaskError(f"A task's fields must be numbers, text, None or tuples of them: {error}") from None
    _require(task.has_cost or task.defines("targets"), "There is nothing to learn: define cost, rewards or targets")


def _check_features(task: Task, instances: Instance) -> jax.Array:
    with _calling("features(instance)"):
        features = jax.jit(jax.vmap(task.features))(instances)
    is_whole = isinstance(features, Features) and all(isinstance(x, jax.Array) for x in features[:2])
    _require(is_whole, "features(instance) must give Features(items, mask), with an array for each")
    items, mask, distances, context, pairs, tokens = jax.device_get(features)
    _require(items.ndim == 3, f"Features.items must be [items, features], not {list(items.shape[1:])}")
    size, width = items.shape[1:]
    fits = mask.shape == items.shape[:2] and mask.dtype == bool
    _require(fits, f"Features.mask must be bool [{size}], not {mask.dtype} {list(mask.shape[1:])}")
    _require(mask.any(), "Features.mask is false everywhere. It must be true where an item is real.")
    _require(np.isfinite(items[mask]), "Features.items holds NaN or infinity for a real item")
    both_real = mask[:, :, None] & mask[:, None]
    if distances is not None:
        _require(distances.shape[1:] == (size, size), f"Features.distances must be [{size}, {size}]")
        between_real = distances[both_real]
        _require(np.isfinite(between_real) & (between_real >= 0), "Features.distances must be finite and not negative")
    if context is not None:
        _require(context.shape[2:] == (width,), f"Features.context must be [tokens, {width}], as wide as the items")
        _require(np.isfinite(context), "Features.context holds NaN or infinity")
    if pairs is not None:
        fits = pairs.shape[1:-1] == (size, size) and pairs.size
        _require(fits, f"Features.pairs must be [{size}, {size}, channels], not {list(pairs.shape[1:])}")
        _require(np.isfinite(pairs[both_real]), "Features.pairs holds NaN or infinity for two real items")
    if tokens is not None:
        _check_tokens(tokens, mask)
    return features.mask


def _check_tokens(tokens: Tokens, mask: Any) -> None:
    with _calling("Features.tokens"):
        check_tokens(tokens, mask.shape)
    used = [x for x in (None if tokens.items is None else tokens.items[mask], tokens.context) if x is not None]
    fits = [((x >= NONE) & (x < tokens.vocabulary_size)).all() for x in used]
    _require(fits, f"Features.tokens must hold ids from 0 to {tokens.vocabulary_size - 1}, or -1 for padding")


def _check_rule(walker: Walker) -> None:
    rule, size = walker.rule, walker.mask.shape[1]
    with _calling("The rule's origin or initial"):
        instance, walk = jax.eval_shape(lambda: (_row(walker.instances, 0), _row(walker.begin(1), (0, 0))))
    origins = jax.vmap(rule.origin)(walker.instances)
    _require((origins >= NONE) & (origins < size), f"The rule's origin must be -1 or an index below {size}")
    for name, shape in (("allowed", (size,)), ("first_moves", (size,)), ("done", ())):
        with _calling(f"The rule's {name}"):
            found = jax.eval_shape(getattr(rule, name), instance, walk)
        _require(hasattr(found, "dtype"), f"The rule's {name} must give an array, not {type(found).__name__}")
        fits = found.dtype == bool and found.shape in ((), shape)
        _require(fits, f"The rule's {name} must give bool {list(shape)}, not {found.dtype} {list(found.shape)}")
    with _calling("The rule's advance or update"):
        after = jax.eval_shape(rule.advance, instance, walk, walk.last)
    before, after = (jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", state) for state in (walk.state, after))
    _require(before == after, f"The rule's state must keep its form, but starts as {before} and becomes {after}")
    with _calling("The rule's observe"):
        observed = jax.eval_shape(lambda state: tuple(rule.observe(state)), walk.state)
    _require([x.shape == () for x in observed], "The rule's observe must give a tuple of scalars")
    with _calling("The rule's observe_items"):
        jax.eval_shape(lambda: walker.position(walker.begin(1)))


def _random_paths(walker: Walker, seed: int) -> Decoded:
    def score(walks: Walk) -> Step:
        position = walker.position(walks)
        spoilt = None if position.item_state is None else ~jnp.isfinite(position.item_state).all((-2, -1))
        return Step(jnp.zeros(position.allowed.shape), position.allowed, (position.state, spoilt))

    seeds = rollout_seeds(jax.random.split(jax.random.key(seed), len(walker.mask)), _ROLLOUTS)
    return run_loop(Stepper(score, walker.advance, walker.done), walker.begin(_ROLLOUTS), walker.max_steps, seeds=seeds)


def _check_endings(walker: Walker, paths: Decoded) -> list[str]:
    state, spoilt = paths.records
    _require(np.isfinite(state), "The rule's observe gives NaN or infinity")
    _require(not np.any(spoilt), "The rule's observe_items gives NaN or infinity for an item that is allowed")
    taken = paths.choices != NONE
    _require(taken.any(), "No path takes a step: the rule allows nothing at first, or is done already")
    in_time = paths.feasible | ~taken[..., -1]
    _require(in_time.any(), f"No path is done after max_steps ({walker.max_steps}). Check done, needs and max_steps.")
    if paths.feasible.all():
        return []
    return [f"{1 - paths.feasible.mean():.0%} of random paths strand or run out of steps; training penalises them."]


def _check_costs(task: Task, walker: Walker, paths: Decoded) -> list[str]:
    def costs_of(instances: Instance, choices: Any) -> np.ndarray:
        return np.asarray(jax.jit(jax.vmap(jax.vmap(task.cost, (None, 0))))(instances, choices))

    with _calling("cost or rewards"):
        costs = costs_of(walker.instances, paths.choices)
    _require(costs.ndim == 2, f"cost must give a scalar, not {list(costs.shape[2:])}")
    _require(np.isfinite(costs), "cost must be finite for any path, a stranded one included")
    if task.defines("rewards"):
        rewards = np.asarray(jax.jit(lambda: walker.each(task.rewards, paths.choices))())
        _require(rewards.shape == paths.choices.shape, "rewards must give a number for each step")
        _require(rewards[paths.choices == NONE] == 0, "rewards must be 0 where a choice is -1, after the path's end")
        _require(_close(-rewards.sum(-1), costs), "rewards must add up to minus the cost")
    elif (paths.choices == NONE).any():
        longer = costs_of(walker.instances, np.pad(paths.choices, ((0, 0), (0, 0), (0, 1)), constant_values=NONE))
        _require(_close(longer, costs), "cost must ignore choices of -1, which as an index mean the last item")
    if task.defines("symmetries"):
        with _calling("symmetries(instance)"):
            views = jax.vmap(task.symmetries, out_axes=1)(walker.instances)
        seen = jax.jit(jax.vmap(jax.vmap(jax.vmap(task.cost, (None, 0))), (0, None)))(views, paths.choices)
        _require(_close(seen, costs), "A view from symmetries changes the cost of a path")
    return [] if np.ptp(costs, axis=1).any() else ["All random paths through an instance cost the same."]


def _check_metrics(task: Task, instances: Instance, paths: Decoded) -> None:
    with _calling("metrics(instance, choices)"):
        found = jax.eval_shape(task.metrics, _row(instances, 0), paths.choices[0, 0])
    fits = isinstance(found, dict) and all(isinstance(x, Mean) for x in found.values())
    _require(fits, "metrics must give a dict whose values come from Mean.of")


def _check_teacher(task: Task, walker: Walker) -> None:
    with _calling("targets or with_answer"):
        first = jax.eval_shape(
            lambda: task.targets(task.with_answer(_row(walker.instances, 0)), _row(walker.begin(1), (0, 0)))
        )
    size = walker.mask.shape[1]
    _require(getattr(first, "shape", None) == (size,), f"targets must give bool [{size}], true at each right choice")
    with _calling("targets or with_answer"):
        positions, targets = jax.jit(lambda: teach(task, walker))()
    allowed, right = (np.asarray(unpack_mask(x, walker.mask.shape[1])) for x in (positions.allowed, targets))
    ended = ~allowed.any(-1)
    _require(right.any(-1) | ended, "targets names no item at a step of a path that is not done")
    _require((right & allowed).any(-1) | ended, "targets names only items that the rule forbids")


def _check_graph(task: Task, walker: Walker, paths: Decoded) -> None:
    instances, origins = jax.device_get((walker.instances, walker.begin(1).first))
    costs = np.asarray(jax.jit(lambda: walker.each(task.cost, paths.choices))())
    for row, origin in enumerate(origins):
        with _calling("graph(instance)"):
            check_rule(task)
            graph = task.graph(_row(instances, row))
            trips = [x[x != NONE] for x in (np.append(origin, choices) for choices in paths.choices[row])]
            lengths = np.array([graph.between(x, np.roll(x, -1)).sum() for x in trips])
        is_multiple = _close(lengths / (lengths.max() or 1), costs[row] / (costs[row].max() or 1))
        _require(is_multiple, "A path's cost must be its length in the graph, in any unit")


def _check_validity(task: Task, instances: Instance, paths: Decoded) -> None:
    for row, rollout in np.argwhere(paths.feasible):
        choices = np.asarray(paths.choices[row, rollout])
        with _calling("is_valid"):
            valid = task.is_valid(_row(instances, row), choices)
        _require(valid, f"The rule allows the path {choices[choices != NONE].tolist()}, which is_valid rejects")


def _row(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda x: x[index], tree)


def _close(a: Any, b: Any) -> bool:
    return np.allclose(a, b, rtol=1e-4, atol=1e-4)
