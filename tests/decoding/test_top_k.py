import jax
import numpy as np
import pytest

from ptrjax.decoding.beam import _top_k


@pytest.mark.parametrize("k", [1, 4])
def test_the_search_by_blocks_is_top_k_even_with_ties(k):
    scores = np.random.default_rng(0).integers(0, 900, (3, 50, 2048)).astype(np.float32)
    scores[0, :, 3:] = -np.inf
    np.testing.assert_array_equal(jax.jit(_top_k, static_argnums=1)(scores, k), jax.lax.top_k(scores, k))
