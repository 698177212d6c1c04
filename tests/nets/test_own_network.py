"""Networks with parts that a user wrote."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ptrjax
from ptrjax import decoding, nets
from ptrjax.tasks import TSP
from tests.support import draw


def mean_of_allowed(encoded, position):
    assert position.allowed.dtype == bool
    return jax.nn.softmax(jnp.where(position.allowed, 0.0, -1e9)) @ encoded


class Stateless(nets.Decoder):
    def prepare(self, encoded, num_states):
        return encoded

    def initial(self, encoded, mask):
        return None

    def __call__(self, encoded, hidden, position):
        return mean_of_allowed(encoded, position)


class Recurrent(nets.Decoder):
    prepare = Stateless.prepare

    def __call__(self, encoded, hidden, position):
        return hidden / 2 + mean_of_allowed(encoded, position)


class Glimpse(nets.GlimpseDecoder):
    def __call__(self, prepared, hidden, position):
        return super().__call__(prepared, hidden, position) + mean_of_allowed(prepared.values, position)


class Dot(nets.ClippedDotPointer):
    def __call__(self, prepared, states, position):
        assert position.allowed.dtype == bool
        return nets.DenseScores(states @ prepared[0].mT, position.allowed, self.clip)


def sampled_and_scored(net, task, cities):
    params = decoding.init_params(net, task, jax.random.key(0))
    paths = decoding.decode(net, params, task, cities, key=jax.random.key(1), num_rollouts=2)
    memory, _ = decoding.encode(net, params, task, cities)
    return paths.log_probs, net.apply(params, memory, paths.positions, paths.choices, method="score").log_prob


@pytest.mark.parametrize(
    ("decoder", "pointer"),
    [(Stateless(), nets.ClippedDotPointer(8)), (Recurrent(), Dot(8)), (Glimpse(8, 2), Dot(8))],
    ids=["stateless", "recurrent", "subclass"],
)
@pytest.mark.slow
def test_its_modules_get_booleans_so_that_scoring_equals_sampling(decoder, pointer):
    net = nets.PointerNet(nets.RoutingEncoder(8, 2, 0), decoder, pointer)
    np.testing.assert_allclose(
        *jax.jit(sampled_and_scored, static_argnums=(0, 1))(net, TSP(5), draw(TSP(5), 2)), atol=1e-2
    )


def test_the_built_in_modules_keep_their_packed_masks():
    parts = [x for x in vars(nets).values() if isinstance(x, type) and issubclass(x, nets.Decoder | nets.Pointer)]
    assert {x for x in parts if not vars(x).get("takes_packed_masks")} == {nets.Decoder, nets.Pointer}


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, features):
        return nn.BatchNorm(use_running_average=True)(nn.Dense(8)(features.items))


@pytest.mark.slow
def test_only_params_are_learnt_and_the_recipe_describes_no_other_network(tmp_path):
    net = nets.PointerNet(Normalised(), Stateless(), nets.ClippedDotPointer(8))
    settings = {"steps": 2, "batch_size": 2, "optimizer": "adam", "weight_decay": 0.5, "progress_bar": False}
    ptrjax.train(TSP(4), net=net, out=tmp_path, **settings)
    run = ptrjax.load(tmp_path, net=net)
    statistics, learnt = (run.params[name]["encoder"]["BatchNorm_0"] for name in ("batch_stats", "params"))
    chex.assert_trees_all_equal(statistics, {"mean": np.zeros(8, np.float32), "var": np.ones(8, np.float32)})
    assert (learnt["scale"] != 1).all()
    assert (run.recipe.encoder, run.recipe.width, run.recipe.num_layers) == (None, None, None)
    with pytest.raises(ValueError, match="Pass it again"):
        ptrjax.train(TSP(4), init=run)
