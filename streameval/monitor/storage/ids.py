"""Ids as bytes. A UUID takes 17 of them, and any other id its UTF-8."""

import re
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import pairwise

import numpy as np

from streameval.inputs.arrays import Array

_DASHED = "{0}{{8}}-{0}{{4}}-{0}{{4}}-{0}{{4}}-{0}{{12}}".format
_UUID = re.compile(f"({_DASHED('[0-9a-f]')})|({_DASHED('[0-9A-F]')})|([0-9a-f]{{32}})")
# The first byte says which of those three spellings it was. None of these occurs in UTF-8.
_FIRST_BYTE = {1: "ff", 2: "fe", 3: "fd"}


def packed(ids: Iterable[str]) -> list[bytearray]:
    """sqlite3 binds a bytearray directly, but for bytes it first searches for an adapter."""
    return [
        bytearray.fromhex(_FIRST_BYTE[found.lastindex or 0] + name.replace("-", ""))
        if (found := _UUID.fullmatch(name))
        else bytearray(name, "utf-8")
        for name in ids
    ]


def unpacked(ids: Iterable[bytes]) -> list[str]:
    return [_spelled_uuid(one) if one[0] >= 0xFD else one.decode() for one in ids]


def _spelled_uuid(one: bytes) -> str:
    digits = one[1:].hex()
    if one[0] == 0xFD:
        return digits
    dashed = f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
    return dashed if one[0] == 0xFF else dashed.upper()


def to_blob(ids: Sequence[bytearray]) -> bytes:
    """The lengths of the packed ids, and then the ids."""
    return np.array(list(map(len, ids)), "<u2").tobytes() + b"".join(ids)


def starts_in(blob: bytes, count: int) -> Array:
    """Where each id starts, and where the last ends."""
    lengths = np.frombuffer(blob, "<u2", count)
    return np.asarray(np.append(0, lengths.cumsum(dtype=np.int64)) + lengths.nbytes)


def from_blob(blob: bytes, count: int) -> list[bytearray]:
    whole = bytearray(blob)
    return [whole[start:end] for start, end in pairwise(starts_in(blob, count).tolist())]


def hashes(ids: Iterable[bytearray]) -> Array:
    """Of packed ids. The values are stored, so they must never change."""
    return np.frombuffer(b"".join([blake2b(one, digest_size=8).digest() for one in ids]), "<u8")
