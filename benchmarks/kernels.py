"""Each kernel beside XLA and PyTorch: forward, and with the backward pass."""

import dataclasses
import functools

import jax
import numpy as np

from benchmarks import exact, hardware
from benchmarks.suite import case, compiled, on_cpu
from benchmarks.timing import peer, timed
from ptrjax import decoding
from ptrjax.decoding.selftest import RolloutCase
from ptrjax.kernels.selftest import TOLERANCES, GlimpseCase, GRUCase, PointerCase
from ptrjax.tasks import CVRP, TSP


def cases(setup):
    batch, dtype = setup.pick(1, 16, 1024), "float32" if on_cpu() else "bfloat16"
    for task in TSP(size := setup.pick(4, 100)), CVRP(size):
        subject = RolloutCase(task, setup.pick(1, 2, 1024), size, True, width=128, num_heads=8, dtype=dtype)
        yield case(f"kernel: {subject}", rollout, setup, subject)
    shapes = [(batch, 128, 128, 128), (512, 12, 12, 48), (1, 1, 4, 32), (batch // 8, 100, 101, 256)]
    shapes += [(1, 1002, 1002, 64), (1, setup.pick(1, 256, 4096), 4096, 64)]
    kinds = [(kind, output) for kind in ("dot", "additive") for output in ("all", "index")]
    pointers = [PointerCase(*kind, *shape) for shape in shapes for kind in kinds]
    glimpse, gru = GlimpseCase(batch, 100, 100, 128, 8, distances=True), GRUCase(200, 50, 256)
    others = [
        PointerCase("dot", "index", setup.pick(2, 8, 200), 13, 30_000, 256, True, "item", "none"),
        PointerCase("dot", "index", batch // 16, 10_048, 100, 128, bias="table", clip=10.0),
        *(GlimpseCase(*shape, 128, 8) for shape in ((batch // 16, 10_048, 100), (1, 4, 4), (1, 1024, 4096))),
        GRUCase(1, 4, 64),
    ]
    for subject in [glimpse, gru, *pointers, *others]:
        quick = subject in (glimpse, gru, pointers[1], pointers[2])
        small = {name: x for name, x in {"batch": 2, "steps": 3, "items": 5, "width": 128}.items() if setup.tiny}
        subject = dataclasses.replace(subject, dtype=dtype, **{k: x for k, x in small.items() if hasattr(subject, k)})
        for backward in (False, True):
            name = f"kernel: {subject}, {'with backward' if backward else 'forward'}"
            if setup.tiny and type(subject) is PointerCase:
                name += f", bias {subject.bias}"
            speed_up = (1.5 if isinstance(subject, GRUCase) else 2.5) if backward and on_cpu() else None
            yield case(name, measure, setup, subject, backward, quick=quick and backward, speed_up=speed_up)


def work(subject, backward, moved):
    """The least that the operation needs. A backward pass has two products for each forward one."""
    passes, pairs = 3 if backward else 1, subject.batch * subject.steps * getattr(subject, "items", 3 * subject.width)
    products, exponentials = 2 * pairs * subject.width, pairs
    if isinstance(subject, GlimpseCase):
        products, exponentials = 2 * products, pairs * subject.num_heads
    elif getattr(subject, "kind", "") == "additive":
        products, exponentials = 0, pairs * subject.width
    return {"products": passes * products, "exponentials": exponentials, "bandwidth": moved}


def measure(setup, subject, backward):
    variables, constants = subject.arguments(setup.seed)
    random = np.random.default_rng(setup.seed)
    shapes = jax.eval_shape(lambda: subject.apply(variables, constants, "xla"))
    cotangent = jax.tree.map(lambda x: jax.numpy.asarray(random.standard_normal(x.shape, np.float32), x.dtype), shapes)

    def function(implementation, variables, constants, cotangent):
        outputs, pull_back = jax.vjp(lambda x: subject.apply(x, constants, implementation), variables)
        return outputs, pull_back(cotangent)[0] if backward else {}

    arguments = variables, constants, cotangent
    names = setup.implementations()
    for name in [*names, "auto"] if "pallas" in names else names:  # on a CPU, `auto` is a fixed rule
        program, columns = compiled(jax.jit(functools.partial(function, name)), *arguments)
        found = program(*arguments)
        error = exact.error(subject, *arguments, found)
        assert error <= TOLERANCES[subject.dtype], f"{name} is wrong by {error:.2g}"
        times = timed(lambda program=program: jax.block_until_ready(program(*arguments)), setup.pick(0, 0.3))
        moved = sum(x.nbytes for x in jax.tree.leaves((arguments[: 2 + backward], found)))
        limit = hardware.share_of_limit(work(subject, backward, moved), times["ms"], subject.dtype, setup.tiny)
        yield {"by": name, **times, **columns, "error": error, **limit}
    yield from peer(setup.peer_python, "kernels", type(subject).__name__, dataclasses.asdict(subject), backward)


def rollout(setup, subject):
    """Sampled paths of encoded instances. The scan defines the answer."""
    params, instances, keys = subject.arguments()
    for name in setup.implementations():
        net = subject.net(name)

        def choices(params, memory, instances, keys, net=net):
            walker = decoding.Walker(subject.task.rule, instances, instances.mask)
            return decoding.roll_out(
                decoding.BoundPolicy(net, params, memory, walker), subject.num_rollouts, key=keys
            ).choices

        memory = jax.jit(lambda *x, net=net: decoding.encode(net, x[0], subject.task, x[1])[0])(params, instances)
        program, columns = compiled(jax.jit(choices), *(arguments := (params, memory, instances, keys)))
        first = jax.tree.map(lambda x: np.asarray(x[0]), (instances, program(*arguments)))
        assert all(subject.task.is_valid(first[0], path) for path in first[1])
        assert name == "xla" or dataclasses.replace(subject, batch=2).error(name) <= TOLERANCES[subject.dtype]
        times = timed(lambda x=(program, arguments): x[0](*x[1]).block_until_ready(), setup.pick(0, 0.5))
        pairs = subject.batch * subject.num_rollouts * subject.task.size**2
        needed = {"products": 6 * pairs * subject.width, "exponentials": pairs * subject.num_heads}
        limit = hardware.share_of_limit(needed, times["ms"], subject.dtype, setup.tiny)
        yield {"by": name, **times, **columns, **limit}
