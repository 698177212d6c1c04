"""`check_net` passes sound networks, and names each kind of fault."""

import dataclasses
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest

from examples.asymmetric_tsp import AsymmetricTSP
from ptrjax import nets
from ptrjax.tasks import Features, Rule, Sort, Tokens
from ptrjax.testing import NetError, check_net
from tests.support import tiny_model


class Steps(Rule):
    def observe_items(self, costs, walk):
        return (walk.chosen.cumsum() / 4,)


@dataclasses.dataclass(frozen=True)
class Everything(AsymmetricTSP):
    """It has every kind of feature, and one slot of padding that holds NaN."""

    rule = Steps()

    def features(self, costs):
        tokens = Tokens(9, (9 * jnp.pad(costs, (0, 1))).astype(int) - 1, jnp.array([3, 1, -1]))
        costs = jnp.pad(costs, (0, 1), constant_values=jnp.nan)
        pairs = jnp.stack([costs, costs < 0.2], -1)
        return Features(costs[:, :1], jnp.arange(len(costs)) < self.size, costs, jnp.ones((2, 1)), pairs, tokens)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["routing", "transformer"])
def test_the_built_in_networks_pass_with_every_kind_of_feature(encoder):
    net, params = tiny_model(Everything(4), encoder=encoder)
    check_net(net, Everything(4), params=params)


class Linear(nets.Policy):
    """`fault` changes the items' scores, [B, N]."""

    fault: Callable

    @nn.compact
    def encode(self, features, num_states):
        return self.fault(self, features.items @ self.param("weights", lambda _: jnp.sin(jnp.arange(20.0))))

    def step(self, scores, carry, position):
        return scores[:, None] * (2 + position.last[..., None]), carry


class Hasty(Linear):
    def score(self, memory, positions, targets, temperature=1.0):
        return super().score(memory, positions._replace(last=jnp.maximum(positions.last, 0)), targets)


class Flat(Linear):
    def step(self, scores, carry, position):
        return scores, carry


class Unmasked(nn.Module):
    def __call__(self, features):
        return features.items / features.items.std(1, keepdims=True).mean(2, keepdims=True)


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (Linear, "Pass an instance"),
        (Linear(lambda _, x: x if x[0, 0] > 0 else -x), "Initialising the network cannot be traced"),
        (Flat(lambda _, x: x), r"here \[4, 3, 4\], not \[4, 4\]"),
        (Linear(lambda _, x: jnp.log(x)), "NaN or infinity as the score"),
        (Hasty(lambda _, x: x), "other log-probabilities than it was sampled with.* first at step 0"),
        (Linear(lambda _, x: x - x.mean(0)), "depend on the other instances"),
        (Linear(lambda net, x: x + net.param("places", nn.zeros, x.shape[1:])), "must need no other parameters"),
        (Linear(lambda _, x: x + jnp.sqrt(0 * x)), "gradient has NaN or infinity, in weights"),
        (Linear(lambda _, x: jax.lax.stop_gradient(x)), "No parameter gets a gradient"),
        pytest.param(
            nets.PointerNet(Unmasked(), nets.GRUDecoder(20), nets.DotPointer(20, implementation="xla", project=False)),
            "Padding changes .* Look in the encoder",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_faults(net, message):
    with pytest.raises(NetError, match=message):
        check_net(net, Sort(4))
