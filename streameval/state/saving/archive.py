"""The container of a saved state: an .npz with a JSON header and a checksum."""

import hashlib
import io
import json
import os
import struct
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from streameval.errors import StateError
from streameval.inputs.arrays import Array
from streameval.state.saving import packing
from streameval.state.saving.encoding import Arrays, Header, identifying, require

FORMAT = 3
MAGIC = b"PK"
# What code raises when a header or an array is not as it was written.
SIGNS_OF_DAMAGE = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError

_HEADER_NAME = "header.json"
_CHECKSUM_SIZE = 64  # SHA-256 in hex, as the zip comment
# Of a zip member: its compression, and the sizes of its content, name and extra field.
_LOCAL_HEADER = struct.Struct("<8xH8xI4xHH")
_MEMBER, _SIZE_IS_IN_EXTRA = b"PK\3\4", 2**32 - 1
_LEAST_PACKED = 1024  # bytes; packing a smaller array saves less than its zip entry takes
_DTYPES = {"|u1", "<u2", "<u4", "|i1", "<i2", "<i4", "<i8", "<f4", "<f8"}


def _as_json(header: Header) -> bytes:
    return json.dumps(header, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def _little_endian(array: Array) -> Array:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<"))


def _native(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def fingerprint(header: Header, arrays: Arrays) -> str:
    """Equal for equal content, whatever container holds it."""
    arrays = identifying(arrays)
    layout = {name: [array.dtype.name, len(array)] for name, array in arrays.items()}
    digest = hashlib.sha256(_as_json({"header": header, "arrays": layout}))
    for name in sorted(arrays):
        digest.update(_little_endian(arrays[name]).data)
    return digest.hexdigest()[:32]


def pack(header: Header, arrays: Arrays, *, compress: bool = False) -> bytes:
    """The same bytes for the same content, on any machine at any time."""
    if not compress:
        return _zipped({"format": _format_for(arrays), **header}, arrays)
    stored, layouts = dict(arrays), {}
    for name, array in arrays.items():
        if array.nbytes >= _LEAST_PACKED:
            array = _little_endian(array)
            if (data := packing.packed(array)).nbytes < array.nbytes:
                del stored[name]
                stored[f"{name}.packed"], layouts[name] = data, [array.dtype.str, len(array)]
    return _zipped({"format": _format_for(arrays), **header, "packed": layouts}, stored)


def _format_for(arrays: Arrays) -> int:
    """Format 3 changed adaptive cells alone, so older releases can still read any other state."""
    return FORMAT if "cells.low" in arrays and "cells.levels" not in arrays else 2


def _zipped(header: Header, arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = b"0" * _CHECKSUM_SIZE
        archive.writestr(_member(_HEADER_NAME), _as_json(header))
        for name in sorted(arrays):
            member = _member(f"{name}.npy")
            member.file_size = arrays[name].nbytes  # lets zipfile decide on zip64
            with archive.open(member, "w") as stream:
                np.lib.format.write_array(stream, _little_endian(arrays[name]), (1, 0), False)
    with buffer.getbuffer() as view:
        view[-_CHECKSUM_SIZE:] = _checksum(view)
    return buffer.getvalue()


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
    member.create_system = 3
    member.external_attr = 0o644 << 16
    return member


def _checksum(data: memoryview) -> bytes:
    return hashlib.sha256(data[:-_CHECKSUM_SIZE]).hexdigest().encode()


def unpack(data: object) -> tuple[Header, Arrays]:
    """The inverse of `pack`. Its time and memory are linear in the bytes, whatever they claim."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise StateError(f"a saved state is bytes, not {type(data).__name__}")
    header, arrays = _unzipped(bytes(data))
    del header["format"]
    try:
        for name, (dtype, length) in header.pop("packed", {}).items():
            require(dtype in _DTYPES, "dtype of a packed array")
            arrays[name] = _native(packing.unpacked(arrays.pop(f"{name}.packed"), dtype, length))
    except SIGNS_OF_DAMAGE as error:
        raise StateError(f"the state is damaged ({type(error).__name__}: {error})") from error
    return header, arrays


def read_header(data: bytes) -> Header:
    """The header as it is stored, once the checksum has been checked."""
    return _unzipped(data)[0]


def with_fields(data: bytes, **fields: object) -> bytes:
    """The same state with more fields in its header, which loading ignores."""
    header, arrays = _unzipped(data)
    return _zipped(header | fields, arrays)


def _unzipped(data: bytes) -> tuple[Header, dict[str, Array]]:
    if not data.startswith(MAGIC):
        raise StateError(
            "not a streameval state" if data else "not a streameval state: it is empty"
        )
    try:
        contents = _members(data)
        header: Header = json.loads(contents.pop(_HEADER_NAME).decode())
        _check_version(header["format"])  # a newer format may have another checksum
        if _checksum(memoryview(data)) != data[-_CHECKSUM_SIZE:]:
            raise ValueError("the checksum does not match")
        return header, {name.removesuffix(".npy"): _array(own) for name, own in contents.items()}
    except (StateError, MemoryError):
        raise
    except Exception as error:  # struct, json and NumPy raise a dozen kinds on damaged bytes
        raise StateError(f"the state is damaged or truncated ({error})") from error


def _check_version(version: int) -> None:
    if version > FORMAT:
        raise StateError(
            f"the state has format {version}, which is newer than this release reads ({FORMAT}): "
            "upgrade streameval"
        )
    if version < 1:
        raise ValueError(f"there is no format {version}")


@lru_cache(256)
def _layout(header: bytes) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Cached, since shards have most headers in common, and NumPy compiles each to read it."""
    stream = io.BytesIO(header)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.str not in _DTYPES:
        raise ValueError(f"an array has dtype {dtype}")
    return shape, dtype


def _members(data: bytes) -> dict[str, bytes]:
    """Each name and content. `ZipFile` would take longer than all else in loading a small shard.

    The members stand one after another, and the checksum makes their CRCs and the directory idle.
    """
    at, contents = 0, {}
    while data.startswith(_MEMBER, at):
        compression, size, name_size, extra_size = _LOCAL_HEADER.unpack_from(data, at)
        if compression != zipfile.ZIP_STORED:
            raise ValueError("a member is compressed")
        name = at + _LOCAL_HEADER.size
        extra = name + name_size
        if size == _SIZE_IS_IN_EXTRA:
            (size,) = struct.unpack_from("<4xQ", data, extra)
        at = extra + extra_size + size
        contents[data[name:extra].decode()] = data[at - size : at]
    return contents


def _array(content: bytes) -> Array:
    """Unlike `np.load`, this never allocates what a header claims."""
    start = 10 + content[8] + 256 * content[9]  # past the magic and the header
    shape, dtype = _layout(content[:start])
    array = np.frombuffer(content, dtype, -1, start)
    if array.shape != shape:
        raise ValueError("an array is not the size that it claims")
    return array if dtype.isnative else _native(array)


def read(path: str | os.PathLike[str]) -> bytes:
    with Path(path).open("rb") as file:
        start = file.read(len(MAGIC))
        # Do not read all of a predictions file that was passed by mistake.
        return start + file.read() if start == MAGIC else start


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must not be replaced
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{os.urandom(8).hex()}.sev.tmp")
    try:
        with scratch.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
        _sync_directory(target.parent)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        scratch.unlink(missing_ok=True)


def _sync_directory(directory: Path) -> None:
    """Make a rename survive a power cut, except where a directory cannot be opened or synced."""
    # The file is in place by now, so an error would wrongly say that nothing was written.
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
