"""Lossless packing of an array: Rice codes of its values, or of their gaps if they ascend.

Deflate is slower, and its bytes differ between builds of zlib. A Rice code also takes at least
one bit, so a small file cannot unpack to a large array. docs/format.md gives the layout.
"""

import struct

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.saving.encoding import require

_CHUNK = 1 << 16  # values that are packed together, and so stay in the cache
_BLOCK = 128  # values that share a Rice parameter
_SUM_DTYPES = {1: np.uint16, 2: np.uint32, 4: np.uint64, 8: np.float64}  # of a block, by item size
_CHUNK_HEADER = struct.Struct("<qBBI")  # least key, zero bits, gap bits, bytes of quotients


def packed(array: Array) -> Array:
    """The bytes of a little-endian array that is not empty."""
    chunks = (_pack_chunk(array[at : at + _CHUNK]) for at in range(0, len(array), _CHUNK))
    return np.concatenate([piece.reshape(-1) for chunk in chunks for piece in chunk])


def unpacked(data: Array, dtype: str, length: int) -> Array:
    """The inverse of `packed`. Raises ValueError if the bytes do not hold `length` values."""
    require(data.dtype == np.uint8 and 0 < length <= 8 * len(data), "length of a packed array")
    array, reader = np.empty(length, dtype), _Reader(data)
    for at in range(0, length, _CHUNK):
        _unpack_chunk(reader, array[at : at + _CHUNK])
    require(not len(reader.rest), "end of a packed array")
    return array


class _Reader:
    def __init__(self, data: Array) -> None:
        self.rest = data

    def take(self, size: int) -> Array:
        require(size <= len(self.rest), "end of a packed array")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken


def _pack_chunk(values: Array) -> list[Array]:
    keys, zero_bits = values, 0
    if values.dtype.kind == "f":
        keys = values.view(f"<i{values.itemsize}")
        used = int(np.bitwise_or.reduce(keys))
        zero_bits = max(0, (used & -used).bit_length() - 1)  # 16 for scores that were bfloat16
        keys = keys >> zero_bits if zero_bits else keys
        keys = _flip_negatives(keys.copy(), zero_bits) if used < 0 else keys
    least, most = int(keys.min()), int(keys.max())
    offsets = (keys - least).astype(keys.dtype, copy=False).view(f"<u{keys.itemsize}")
    blocks = np.zeros((-(-len(keys) // _BLOCK), _BLOCK), offsets.dtype)
    numbers, gap_bits = blocks.reshape(-1)[: len(keys)], 0
    numbers[:] = offsets
    if np.count_nonzero(keys[1:] > keys[:-1]) > 2 * np.count_nonzero(keys[1:] < keys[:-1]):
        # Scores fall where the next part begins. Modulo the keys' range, that gap is small too.
        gap_bits = (most - least).bit_length()
        numbers[1:] -= offsets[:-1]
        numbers &= (1 << gap_bits) - 1
    quotients, *remainders = _rice_codes(blocks)
    header = _CHUNK_HEADER.pack(least, zero_bits, gap_bits, len(quotients))
    return [np.frombuffer(header, np.uint8), quotients, *remainders]


def _unpack_chunk(reader: _Reader, values: Array) -> None:
    """Fill `values` from the next chunk."""
    least, zero_bits, gap_bits, size = _CHUNK_HEADER.unpack(reader.take(_CHUNK_HEADER.size).data)
    bits = 8 * values.itemsize
    require(zero_bits < bits and gap_bits <= bits, "chunk of a packed array")
    offsets = values.view(f"<u{values.itemsize}")
    numbers = _read_rice_codes(reader, size, -(-len(values) // _BLOCK), offsets.dtype)
    if gap_bits:
        numbers[: len(values)].cumsum(out=offsets)
        offsets &= (1 << gap_bits) - 1
    else:
        offsets[:] = numbers[: len(values)]
    offsets += least % (1 << bits)
    if values.dtype.kind == "f" and least < 0:
        _flip_negatives(values.view(f"<i{values.itemsize}"), zero_bits)
    if zero_bits:
        offsets <<= zero_bits


def _flip_negatives(keys: Array, zero_bits: int) -> Array:
    """In place, make the bits of floats ascend as the floats do. A second call undoes that."""
    sign = 8 * keys.itemsize - 1
    keys ^= (keys >> sign) & ((1 << (sign - zero_bits)) - 1)
    return keys


def _rice_codes(blocks: Array) -> list[Array]:
    """The quotients in unary, each block's width of remainder, and the remainders in planes."""
    sums = blocks.sum(axis=1, dtype=_SUM_DTYPES[blocks.itemsize])
    _, exponents = np.frexp(np.maximum(sums / _BLOCK, 1))
    widths = np.minimum(exponents - 1, 8 * blocks.itemsize - 1).astype(np.uint8)
    if not widths.any():  # as for the repeats of scores that are mostly distinct
        return [_in_unary(blocks), widths]
    odd_widths, whole = widths % 8, _whole_bytes(widths, blocks)
    codes = [_in_unary(blocks >> widths.astype(blocks.dtype)[:, None]), widths]
    if whole.any():
        codes.append(_byte_planes(blocks)[whole])
        blocks = blocks >> (widths - odd_widths).astype(blocks.dtype)[:, None]
    bits = np.arange(odd_widths.max(), dtype=np.uint8)[:, None]
    planes = np.packbits(blocks.astype(np.uint8).reshape(-1) & (1 << bits))
    return [*codes, planes.reshape(-1, _BLOCK // 8).compress((odd_widths > bits).ravel(), axis=0)]


def _in_unary(numbers: Array) -> Array:
    """For each number, that many 0 bits and then a 1."""
    ends = numbers.astype(np.intp).reshape(-1)
    ends[1:] += 1
    ends.cumsum(out=ends)
    bits = np.zeros(ends[-1] + 1, bool)
    bits[ends] = True
    return np.packbits(bits)


def _read_rice_codes(reader: _Reader, size: int, count: int, dtype: np.dtype[np.generic]) -> Array:
    """The numbers of `count` blocks, whose quotients take `size` bytes."""
    # The widths follow the blocks' means, so a quotient takes under three bits on average.
    require(size <= count * _BLOCK // 2, "quotients of a packed array")
    ends = np.flatnonzero(np.unpackbits(reader.take(size)).view(bool)).astype(dtype)
    widths = reader.take(count)
    require(len(ends) == count * _BLOCK, "quotients of a packed array")
    require(widths.max() < 8 * dtype.itemsize, "widths of a packed array")
    numbers: Array = ends.copy()
    numbers[1:] -= ends[:-1]
    numbers[1:] -= 1
    if widths.any():
        blocks, odd_widths = numbers.reshape(count, _BLOCK), widths % 8
        whole = _whole_bytes(widths, blocks)
        low_bytes = reader.take(int(whole.sum()) * _BLOCK)
        odd_bits = np.zeros(blocks.shape, np.uint8)
        for bit in range(odd_widths.max()):
            plane, stored = np.zeros((count, _BLOCK // 8), np.uint8), odd_widths > bit
            plane[stored] = reader.take(int(stored.sum()) * _BLOCK // 8).reshape(-1, _BLOCK // 8)
            odd_bits |= np.unpackbits(plane).reshape(blocks.shape) * np.uint8(1 << bit)
        blocks <<= odd_widths.astype(dtype)[:, None]
        blocks |= odd_bits
        if len(low_bytes):
            blocks <<= (widths - odd_widths).astype(dtype)[:, None]
            _byte_planes(blocks)[whole] = low_bytes.reshape(-1, _BLOCK)
    return numbers


def _byte_planes(blocks: Array) -> Array:
    """A view whose [b, i] is the i-th byte of each number in block b."""
    return blocks.view(np.uint8).reshape(*blocks.shape, -1).swapaxes(1, 2)


def _whole_bytes(widths: Array, blocks: Array) -> Array:
    """Flags the byte planes that lie wholly within the remainders."""
    return np.asarray(np.arange(blocks.itemsize) < widths[:, None] // 8)
