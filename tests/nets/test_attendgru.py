"""Parity with mcmillco/funcom, and the shared work against plain prefix expansion."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import traverse_util

from ptrjax import decoding, nets
from ptrjax.nets.keys import for_parameters

close = functools.partial(np.testing.assert_allclose, atol=1e-5, rtol=1e-5)


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


@pytest.mark.parametrize("name", ["attendgru", "ast_attendgru"])
def test_golden(shared, name):
    golden = dict(np.load(shared / "golden" / f"{name}.npz"))
    flat = {key[8:].replace("output/", "output_"): x for key, x in golden.items() if key.startswith("weights/")}
    params = {"params": traverse_util.unflatten_dict(jax.tree.map(jnp.asarray, flat), sep="/")}
    tree_shape = flat["ast_embedding"].shape if "ast" in golden else (None, 0)
    net = nets.AttendGRU(
        len(flat["source_embedding"]),
        len(flat["target_embedding"]),
        golden["target"].shape[1],
        flat["source_embedding"].shape[1],
        len(flat["combine/bias"]),
        tree_words=tree_shape[0],
        tree_embedding_width=tree_shape[1],
    )
    methods = nets.Methods(golden["source"], golden["target"], golden.get("ast"))
    apply = jax.jit(net.apply, static_argnames="method")
    memory, _ = apply(params, methods, method="encode")
    close(memory.encoded.source, golden["encoder_states"])
    close(apply(params, methods, method="log_probs"), golden["log_probs"])
    close(apply(params, methods, method="attention"), golden["attention"][:, -1, :-1])
    loss, gradient = jax.jit(jax.value_and_grad(lambda x: -net.apply(x, methods)[0].mean()))(params)
    close(loss, golden["loss"])
    close(gradient["params"]["target_embedding"], golden["grad_target_embedding"])
    written = decoding.write_summaries(net, params, methods)
    np.testing.assert_array_equal(written.words[:, 0], golden["greedy_tokens"])
    close(written.log_probs[:, 0], golden["greedy_log_probs"].max(-1))


def published(net, methods, prefixes):
    """The logits after each prefix [B, R, C], with the whole model run again for each."""
    encoded = net._encode(methods)
    slots = net._attend(encoded, net._read(encoded, prefixes).reshape(len(prefixes), -1, net.width))
    return slots.reshape(*prefixes.shape[:2], -1) @ net.output_kernel + net.output_bias


@pytest.mark.slow
def test_sharing_changes_no_gradient():
    net = nets.AttendGRU(9, 8, 4, 3, 6, tree_words=5)
    random = np.random.default_rng(0)
    methods = nets.Methods(*(random.integers(0, count, (2, length)) for count, length in ((9, 5), (8, 4), (5, 6))))
    params = jax.jit(net.init)(for_parameters(jax.random.key(0)), methods)

    def expanded(params):
        logits = net.apply(params, methods, methods.summary[:, None] * np.tri(4, k=-1, dtype=int), method=published)
        return jnp.take_along_axis(jax.nn.log_softmax(logits), methods.summary[..., None], -1).sum()

    shared = jax.jit(jax.grad(lambda x: net.apply(x, methods)[0].sum()))(params)
    jax.tree.map(close, shared, jax.jit(jax.grad(expanded))(params))
