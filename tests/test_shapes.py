"""The shapes in signatures and records are true.

This file runs itself in a new process, where jaxtyping's import hook checks every call of a function of ptrjax that is
annotated with shapes. The calls are only traced, so they cost no compilation.
"""

import functools
import inspect
import itertools
import subprocess
import sys
import typing
from importlib.util import cache_from_source
from pathlib import Path

import jax
import jax.numpy as jnp
import jaxtyping
import numpy as np
import pytest
import typeguard

CHECKED = ["base", "tasks", "nets", "decoding", "plots", "corpus.splits", "formats.problem", "kernels.masks"]
CHECKED += [f"kernels.{name}.api" for name in ("attention", "gather", "pointer", "recurrent")]
CHECKED += ["kernels.recurrent.reference", "kernels.noise", "training.algorithms"]


def test_annotated_shapes_hold_and_wrong_ones_are_caught():
    module = ".".join(Path(__file__).with_suffix("").parts[Path(__file__).parts.index("tests") :])
    script = f"import {module} as shapes; shapes.main()"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_users_pay_for_no_checks():
    from ptrjax import kernels

    assert not hasattr(kernels.take_rows, "__wrapped__")


def is_shape(hint):
    return inspect.isclass(hint) and issubclass(hint, jaxtyping.AbstractArray)


def has_shapes(hint):
    fields = hint.__annotations__.values() if hasattr(hint, "_fields") else typing.get_args(hint)
    return is_shape(hint) or any(map(has_shapes, fields))


def check_array(value, hint, arguments, memo):
    """JAX takes NumPy arrays wherever it takes its own, so only the shape and dtype are checked."""
    if not isinstance(value, hint.dtype[typing.Any, hint.dim_str]):
        raise typeguard.TypeCheckError(f"is not {hint.__name__}")


def checker(function):
    """Checks the annotations that have shapes. Typeguard looks inside named tuples, but its decorator needs source."""
    signature = inspect.signature(function)
    hints = {name: x.annotation for name, x in signature.parameters.items() if has_shapes(x.annotation)}

    @functools.wraps(function)
    def checked(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        for name in hints:
            if name in given:
                typeguard.check_type(given[name], hints[name])
        result = function(*args, **kwargs)
        if has_shapes(signature.return_annotation):
            typeguard.check_type(result, signature.return_annotation)
        return result

    return checked


def main():
    typeguard.checker_lookup_functions.insert(0, lambda hint, *_: check_array if is_shape(hint) else None)
    # jaxtyping 0.3.11's hook does not know two signatures that Python 3.15 has changed.
    hook, to_code = jaxtyping._import_hook, jaxtyping._import_hook._JaxtypingLoader.source_to_code
    hook.cache_from_source = lambda path, _, **x: cache_from_source(path, **x)
    hook._JaxtypingLoader.source_to_code = lambda self, data, path, *_, **x: to_code(self, data, path, **x)
    jaxtyping.install_import_hook([f"ptrjax.{name}" for name in CHECKED], f"{__name__}.checker")
    for calls in call_kernels, call_tasks, call_pointer_nets, call_summarisers, call_with_wrong_shapes:
        jax.eval_shape(calls)
    call_on_the_host()


def call_kernels():
    from ptrjax import kernels

    queries, keys, index = jnp.ones((2, 3, 8)), jnp.ones((2, 40, 8)), jnp.zeros((2, 3), int)
    mask, xla = jnp.ones((2, 3, 40), bool), {"implementation": "xla"}
    for given in mask, mask[0, 0], kernels.pack_mask(mask):
        kernels.unpack_mask(given, 40)
        kernels.masked_attention(queries, keys, keys, given, num_heads=2, distances=1.0 * mask, **xla)
        kernels.masked_attention(queries, keys, keys, given, num_heads=2, bias=jnp.ones((2, 2, 3, 40)), **xla)
        kernels.pointer_scores(queries, keys[0], given, score_vector=keys[0, 0], **xla)
        kernels.pointer_log_softmax(queries, keys, given, bias=1.0 * mask, bias_rows=index, **xla)
    for target in index, mask:
        kernels.pointer_target_log_prob(queries, keys, target, **xla)
    kernels.take_rows(keys, index, **xla)
    kernels.gru(jnp.ones((2, 3, 24)), jnp.ones((8, 24)), jnp.ones(24), initial=keys[:, 0], mask=index == 0, **xla)


def call_tasks():
    from ptrjax import decoding, tasks

    for kind in tasks.BUILT_IN.values():
        task = kind(size=6)
        instances = jax.vmap(task.sample)(jax.random.split(jax.random.key(0), 2))
        walker = decoding.Walker(task.rule, instances, jax.vmap(task.features)(instances).mask)
        walker.position(walker.advance(walker.begin(3), walker.starts(3)))
        choices = jnp.zeros((2, 3, walker.max_steps), int)
        walker.each(task.metrics, choices), jax.vmap(task.symmetries)(instances)
        if task.has_cost:
            walker.each(task.cost, choices)
        if task.defines("targets"):
            decoding.teach(task, walker)
    tasks.plane.round_trip_length(jnp.ones((5, 2)), jnp.arange(4))


def call_pointer_nets():
    from ptrjax import decoding, nets, tasks, training

    task = tasks.TSP(size=6, fixed_start=True)
    instances = jax.vmap(task.sample)(jax.random.split(jax.random.key(0), 2))
    encoders = nets.RoutingEncoder(8, 2, 1, implementation="xla"), nets.TransformerEncoder(8, 2, 1)
    decoders = nets.GlimpseDecoder(8, 2, implementation="xla"), nets.GRUDecoder(8), nets.TransformerDecoder(8, 2)
    pointers = (
        nets.ClippedDotPointer,
        nets.AdditivePointer,
        nets.DotPointer,
        nets.AttentionPointer,
        nets.TransformerPointer,
    )
    for encoder, decoder, pointer in zip(itertools.cycle(encoders), itertools.cycle(decoders), pointers):
        net = nets.PointerNet(encoder, decoder, pointer(8, implementation="xla"))
        params = decoding.init_params(net, task, jax.random.key(0), instances)
        paths = decoding.decode(net, params, task, instances, key=jax.random.key(0), num_rollouts=3)
        net.apply(params, jax.vmap(task.features)(instances), paths.positions)
    window = nets.WindowPolicy(8, 2, 1, window=8, implementation="xla")
    decoding.decode(window, decoding.init_params(window, task, jax.random.key(0), instances), task, instances)
    decoding.best_path(net, params, tasks.TSP(size=6), instances, num_starts=3, beam=4)
    keys = jax.random.split(jax.random.key(0), 2)
    for kind in training.Reinforce, training.Preference, training.Supervised:
        algorithm = kind(net, task, training.Recipe(num_rollouts=3), num_items=6)
        model = algorithm.encode(params, instances)
        algorithm.loss(model, instances, algorithm.collect(model, instances, keys, algorithm.init(params)).experience)


def call_summarisers():
    from ptrjax import decoding, nets

    methods = nets.Methods(jnp.ones((2, 7), int), jnp.ones((2, 5), int), jnp.ones((2, 9), int))
    sizes = {"summary_length": 5, "embedding_width": 6, "width": 8, "implementation": "xla"}
    for net in nets.LuongSummarizer(20, 12, **sizes), nets.AttendGRU(20, 12, tree_words=10, **sizes):
        params = net.init(jax.random.key(0), methods)
        net.apply(params, methods, method="attention")
        decoding.write_summaries(net, params, methods, beam=3)
    net.apply(params, methods, method="log_probs")


def call_on_the_host():
    from ptrjax import formats

    formats.Problem.from_array(np.eye(3), demands=np.arange(3)).costs(np.arange(2))


def call_with_wrong_shapes():
    from ptrjax import kernels, tasks

    with pytest.raises(jaxtyping.TypeCheckError):  # one argument
        tasks.plane.distances(jnp.ones((5, 3)))
    with pytest.raises(jaxtyping.TypeCheckError):  # two that disagree
        kernels.take_rows(jnp.ones((2, 5, 8)), jnp.zeros((3, 4), int))
    cities = tasks.TSP(size=5).sample(jax.random.key(0))
    with pytest.raises(jaxtyping.TypeCheckError):  # the fields of a record
        tasks.TSP(size=5).features(cities._replace(mask=cities.mask[1:]))
