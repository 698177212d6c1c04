"""Scores known paths under the glimpse decoder and the clipped dot pointer. `ptrjax.nets.fused` has the definition."""
