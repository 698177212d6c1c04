"""Elementary functions on vectors, each right to a few parts in ten million. They pass NaN on."""

import math
from collections.abc import Sequence
from typing import Any

from ptrjax.kernels.simd.staging import either, staged
from ptrjax.kernels.simd.vectors import FLOATS, INTS, fma, maximum, minimum, reinterpret, splat, where

FORBIDDEN = -math.inf  # the score of an item that is not allowed
LOWEST = -3.4028234e38  # the peak of a row with nothing allowed
FAINT = -100.0  # its exponential is 0, and unlike -inf it may be multiplied by that
_ROUNDER = 1.5 * 2**23 + 127  # adding it rounds to a whole number, and leaves a float's exponent in the low bits
# (2**f - 1) / f, interpolated at the Chebyshev points of [-0.5, 0.5]
_EXP2_SLOPE = (0.693147181, 0.24022349, 0.0555038101, 0.00966636852, 0.00133813025)
_ROOT_HALF = 0x3F3504F3


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    result = splat(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = fma(result, x, coefficient)
    return result


def _exp_parts(x: Any, factor: float) -> tuple[Any, Any, Any]:
    """A power of two p, and f and s, such that exp(factor * x) = p * (1 + f * s)."""
    rounded = fma(x, factor / math.log(2), _ROUNDER)
    fraction = fma(x, factor / math.log(2), _ROUNDER - rounded)
    return reinterpret(reinterpret(rounded, INTS) << 23, FLOATS), fraction, _polynomial(fraction, _EXP2_SLOPE)


@staged
def exp(x: Any) -> Any:
    """For x up to 88. It is exactly 0 below -88."""
    power, fraction, slope = _exp_parts(maximum(x, -88.0), 1)
    return fma(fraction, slope, 1) * power


@staged
def tanh(x: Any) -> Any:
    power, fraction, slope = _exp_parts(minimum(maximum(x, -10.0), 10.0), 2)
    less_one = fma(fraction * power, slope, power - 1)  # exp(2x) - 1, without cancellation near 0
    return less_one / (less_one + 2)


@staged
def sigmoid(x: Any) -> Any:
    return fma(tanh(x * 0.5), 0.5, 0.5)


@staged
def log(x: Any) -> Any:
    """For positive normal numbers."""
    exponent = (reinterpret(x, INTS) + ((127 << 23) - _ROOT_HALF)) >> 23
    mantissa = reinterpret(reinterpret(x, INTS) - ((exponent - 127) << 23), FLOATS)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(ratio * ratio, [2 / n for n in (1, 3, 5, 7, 9)])
    return fma(ratio, series, fma(exponent - 127, math.log(2), x - x))


@staged
def softmax_slopes(d_log_prob: Any, d_entropy: Any, total: Any, weighted: Any) -> Any:
    """With s = logit - peak, a logit's gradient is exp(s) * (constant + slope * s), and a target's own share."""
    inverse = 1 / splat(where(total == 0, 1.0, total))
    slope = inverse * (0 - d_entropy)
    return (0 - d_log_prob - slope * weighted) * inverse, slope


@staged
def through_clip(d_logits: Any, logits: Any, clipped: Any, gain: Any) -> Any:
    """The gradient of scores whose logits are gain * tanh(score) or gain * score. It is 0 where a logit is -inf."""
    slope = either(clipped != 0, lambda: gain - logits * logits * (1 / gain), lambda: splat(gain))
    return where(logits != FORBIDDEN, d_logits * slope, 0.0)
