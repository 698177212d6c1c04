"""Masks packed to one bit per item. True, or a set bit, means allowed."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, UInt32

WORD = 32  # items in each uint32
Mask = Bool[Array, "*_ #N"] | UInt32[Array, "*_ words"]  # over N items, as booleans or from `pack_mask`


def num_words(num_items: int) -> int:
    return -(-num_items // WORD)


def pack_mask(mask: Mask) -> UInt32[Array, "... words"]:
    """Packs a boolean mask to one bit per item, which takes an eighth of the memory. The kernels accept either form.

    Args:
        mask: bool [..., N]. A mask that is already packed is returned unchanged.

    Returns:
        uint32 [..., ceil(N / 32)], in which item i is bit `i % 32` of word `i // 32`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from ptrjax.kernels import pack_mask, unpack_mask
        >>> packed = pack_mask(jnp.array([True, False, True]))
        >>> packed.tolist(), unpack_mask(packed, 3).tolist()
        ([5], [True, False, True])
    """
    if mask.dtype == jnp.uint32:
        return mask
    *leading, num_items = mask.shape
    if num_items > WORD:
        mask = jnp.pad(mask, [(0, 0)] * len(leading) + [(0, -num_items % WORD)])
    bits = mask.reshape(*leading, num_words(num_items), min(num_items, WORD)).astype(jnp.uint32)
    return (bits << jnp.arange(bits.shape[-1], dtype=jnp.uint32)).sum(-1, dtype=jnp.uint32)


def unpack_mask(mask: Mask, num_items: int) -> Bool[Array, "... N"]:
    """Reverses `pack_mask`.

    Args:
        mask: uint32 [..., ceil(N / 32)]. A mask that is already boolean is returned unchanged.
        num_items: N.

    Returns:
        bool [..., N].
    """
    if mask.dtype == jnp.bool_:
        return mask
    bits = (mask[..., None] >> jnp.arange(min(num_items, WORD), dtype=jnp.uint32)) & 1
    return bits.reshape(*mask.shape[:-1], mask.shape[-1] * bits.shape[-1])[..., :num_items] != 0


def broadcast_mask(mask: Array, shape: tuple[int, ...], name: str) -> Array:
    """Broadcasts a mask, packed or not, to cover `shape`. If it cannot, the ValueError calls it `name`."""
    if mask is None or mask.dtype not in (jnp.bool_, jnp.uint32):
        raise ValueError(f"{name} must be boolean or come from pack_mask, got {getattr(mask, 'dtype', None)}")
    if mask.dtype == jnp.uint32:
        shape = (*shape[:-1], num_words(shape[-1]))
    fits = all(got in (1, want) for got, want in zip(mask.shape[::-1], shape[::-1], strict=False))
    if not fits or mask.ndim > len(shape) or (mask.dtype == jnp.uint32 and mask.shape[-1:] != shape[-1:]):
        packed = ", since uint32 means that it comes from pack_mask" if mask.dtype == jnp.uint32 else ""
        raise ValueError(f"{name} must broadcast to {shape}{packed}; got {mask.shape}")
    return jnp.broadcast_to(mask, shape)
