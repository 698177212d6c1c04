"""Networks that learn from `Features.pairs`."""

import dataclasses
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ptrjax
from examples import asymmetric_tsp
from examples.asymmetric_tsp import AsymmetricTSP
from ptrjax.kernels.selftest import relative_error
from ptrjax.kernels.simd import machine
from ptrjax.tasks import Features
from ptrjax.training import Recipe
from tests.support import draw, objective_of, tiny_model


@dataclasses.dataclass(frozen=True)
class Padded(AsymmetricTSP):
    """With two channels, distances and context, and `extra` slots of NaN."""

    extra: int = 0

    def features(self, costs):
        costs = jnp.pad(costs, (0, self.extra), constant_values=jnp.nan)
        pairs = jnp.stack([costs, costs < 0.2], -1)
        return Features(costs[:, :1], jnp.arange(len(costs)) < self.size, costs, jnp.ones((2, 1)), pairs)


def test_pairs_without_a_channel_axis_are_refused():
    class Flat(AsymmetricTSP):
        def features(self, costs):
            return super().features(costs)._replace(pairs=costs)

    with pytest.raises(ValueError, match=r"pairs must be \[5, 5, channels\], not \[5, 5\]"):
        tiny_model(Flat(5))


@pytest.mark.slow
def test_the_fused_kernels_serve_and_give_xlas_gradient():
    task, keys = Padded(5, 1), jax.random.split(jax.random.key(0), 3)

    def gradient(implementation):
        net, params = tiny_model(task, implementation=implementation)
        arguments = params, draw(task, 3), keys, ()
        program = jax.jit(jax.grad(objective_of(net, task, Recipe()), has_aux=True)).lower(*arguments)
        return program.compile()(*arguments)[0]["params"], program.as_text()

    (found, text), (exact, _) = gradient("auto"), gradient("xla")
    for path in ("encoder", "pairs"), ("encoder", "layer_0", "pair_bias"), ("pointer", "pairs"):
        ours, theirs = (jax.flatten_util.ravel_pytree(functools.reduce(dict.get, path, x))[0] for x in (found, exact))
        assert relative_error(ours / abs(theirs).max(), theirs / abs(theirs).max()) < 1e-3
    if jax.default_backend() == "cpu" and machine.was_tried():
        assert all(f"ptrjax_{name}" in text for name in ("rollout_step", "scoring_score", "attention_in_tiles"))


def test_the_examples_optimum_is_the_cheapest_tour():
    tours = np.array([(0, *x) for x in itertools.permutations(range(1, 7))])
    for costs in np.asarray(draw(AsymmetricTSP(7), 10), float):
        assert asymmetric_tsp.optimum(costs) == pytest.approx(costs[tours, np.roll(tours, -1, 1)].sum(1).min())


@pytest.mark.slow
def test_asymmetric_tsp_is_learnt_from_pairs_alone(capsys):
    settings = {"width": 32, "num_heads": 2, "num_layers": 1, "batch_size": 16, "warmup_steps": 10}
    asymmetric_tsp.compare(ptrjax.train(AsymmetricTSP(10), steps=300, progress_bar=False, **settings), 64)
    gaps = [float(line.split()[-1].rstrip("%")) for line in capsys.readouterr().out.splitlines()[-4:]]
    assert gaps[1] < gaps[0] * 0.7 and 0 <= gaps[3] < gaps[2] / 2, gaps  # from one start, and from all
