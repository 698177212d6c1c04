"""Networks that learn from `Features.pairs`."""

import itertools

import jax
import numpy as np
import pytest

from examples import asymmetric_tsp
from examples.asymmetric_tsp import AsymmetricTSP
from ptrjax import decoding
from ptrjax.training import Recipe, build_net
from tests.nets.fitting import fit, in_batches
from tests.support import TINY, draw, objective_of, tiny_model


def test_pairs_without_a_channel_axis_are_refused():
    class Flat(AsymmetricTSP):
        def features(self, costs):
            return super().features(costs)._replace(pairs=costs)

    with pytest.raises(ValueError, match=r"pairs must be \[5, 5, channels\], not \[5, 5\]"):
        tiny_model(Flat(5))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="they run on a CPU only")
def test_the_fused_kernels_still_serve():
    task, net = AsymmetricTSP(5), build_net(Recipe(**TINY, implementation="numba"))
    keys = jax.random.split(jax.random.key(0), 2)

    def gradient():
        params = decoding.init_params(net, task, keys[0])
        return jax.grad(objective_of(net, task, Recipe()), has_aux=True)(params, jax.vmap(task.sample)(keys), keys, ())

    program = str(jax.make_jaxpr(gradient)())
    assert all(f"ptrjax_{name}" in program for name in ("rollout_step", "scoring_score", "attention_in_tiles"))


def test_the_examples_optimum_is_the_cheapest_tour():
    tours = np.array([(0, *x) for x in itertools.permutations(range(1, 7))])
    for costs in np.asarray(draw(AsymmetricTSP(7), 10), float):
        assert asymmetric_tsp.optimum(costs) == pytest.approx(costs[tours, np.roll(tours, -1, 1)].sum(1).min())


@pytest.mark.slow
def test_asymmetric_tsp_is_learnt_from_pairs_alone():
    task = AsymmetricTSP(10)
    matrices = jax.device_get(draw(task, 300 * 16))
    sampled = fit(task, in_batches(matrices, 16), "preference")["cost"]
    last = matrices[-20 * 16 :]
    greedy = np.mean([asymmetric_tsp.nearest_neighbour(x, 0) for x in last])
    assert sampled < 0.97 * greedy, (sampled, greedy)
