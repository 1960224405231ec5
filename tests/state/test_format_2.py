"""Format 2: the new settings, and packed arrays."""

import io
import json
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from golden_states import states_to_compress, states_with_new_settings, states_with_own_formulas

import streameval as se
from streameval.state.saving import archive, packing

GOLDEN = Path(__file__).parents[1] / "golden" / "format-2"
STATES = (
    states_with_new_settings()
    | states_with_own_formulas()
    | {f"compressed-{name}": state for name, state in states_to_compress().items()}
)


@pytest.mark.parametrize("name", STATES)
@pytest.mark.filterwarnings("ignore:.* is only known", "ignore:some values are NaN")
def test_golden_files(name):
    path, compress = GOLDEN / f"{name}.sev", name.startswith("compressed")
    loaded = se.load(path)
    assert loaded == STATES[name]
    assert loaded.shards == {f"golden/{name}"}
    assert repr(loaded.compute().to_dict()) == repr(STATES[name].compute().to_dict())
    assert STATES[name].to_bytes(shard=f"golden/{name}", compress=compress) == path.read_bytes()
    with np.load(path) as npz:
        header = json.loads(npz["header.json"])
    assert (header["format"], bool(header.get("packed"))) == (2, compress)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", ["multilabel-per-row", "compressed-recent"])
def test_every_truncation_and_a_flip_in_every_byte_are_noticed(name):
    saved = (GOLDEN / f"{name}.sev").read_bytes()
    for at in range(len(saved)):
        flipped = bytearray(saved)
        flipped[at] ^= 1 << at % 8
        for damaged in (saved[:at], flipped):
            with pytest.raises(se.StateError):
                se.from_bytes(damaged)


def _as_the_manual_says(data, dtype, length):
    """A reader that follows docs/format.md, one number at a time."""
    stream, size, values = io.BytesIO(data), np.dtype(dtype).itemsize, []

    def bits(count):
        return "".join(f"{byte:08b}" for byte in stream.read(count))

    while count := min(length - len(values), 65_536):
        least, zero_bits, gap_bits, unary = struct.unpack("<qBBI", stream.read(14))
        quotients = [len(zeros) for zeros in bits(unary).split("1")[:-1]]
        widths = stream.read(len(quotients) // 128)
        numbers = [quotient << widths[i // 128] for i, quotient in enumerate(quotients)]
        for block, width in enumerate(widths):
            for place in range(width // 8):
                for i, byte in enumerate(stream.read(128)):
                    numbers[128 * block + i] += byte << 8 * place
        for place in range(7):
            for block, width in enumerate(widths):
                for i, bit in enumerate(bits(16 if width % 8 > place else 0)):
                    numbers[128 * block + i] += int(bit) << width // 8 * 8 + place
        offset = 0
        for number in numbers[:count]:
            offset = (offset + number) % 2**gap_bits if gap_bits else number
            key = least + offset
            if "f" in dtype:
                key = key << zero_bits if key >= 0 else 2 ** (8 * size - 1) + (~key << zero_bits)
            values.append(key % 256**size)
    assert not stream.read()
    return np.array(values, f"<u{size}").view(dtype)


@pytest.mark.parametrize("name", ["binary", "binary-float64", "binary-two-chunks", "confusion"])
def test_the_manual_describes_the_packed_arrays(name):
    _, plain = archive.unpack(STATES[f"compressed-{name}"].to_bytes())
    with np.load(GOLDEN / f"compressed-{name}.sev") as npz:
        for array, layout in json.loads(npz["header.json"])["packed"].items():
            read = _as_the_manual_says(npz[f"{array}.packed"].tobytes(), *layout)
            assert read.tobytes() == plain[array].tobytes()


@pytest.mark.parametrize("dtype", sorted(archive._DTYPES))
def test_packing_keeps_every_bit(dtype):
    rng = np.random.default_rng(0)
    noise = np.frombuffer(rng.bytes(8 * 66_000), dtype)[:66_000]
    if "f" in dtype:
        limits = np.finfo(dtype)
        ends = [-np.inf, limits.min, -limits.smallest_subnormal, -0.0, 0.0, limits.max, np.inf]
    else:
        ends = [np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max]
    ends, ascending = np.array(ends, dtype), np.sort(noise[noise == noise])
    arrays = [noise, ascending, ends, ends[::-1], np.tile(ascending[::300], 5)]
    arrays += [np.repeat(ends[at : at + 2], 128) for at in range(len(ends))]
    arrays += [ascending[:size] for size in (1, 127, 128, 129)]
    arrays.append(np.sort(rng.integers(-100, 100, 300)).astype(dtype))
    for array in map(np.ascontiguousarray, arrays):
        assert packing.unpacked(packing.packed(array), dtype, len(array)).tobytes() == (
            array.tobytes()
        )


@pytest.mark.parametrize(
    ("share", "shape"), [(0.01, lambda z: 1 / (1 + np.exp(3 - z))), (0.5, lambda z: z)]
)
def test_a_million_float32_rows_take_under_1_3_bytes_each(share, shape):
    rng, total = np.random.default_rng(0), se.Binary()
    total.update(rng.random(10**6) < share, shape(rng.normal(size=10**6)).astype(np.float32))
    saved = total.to_bytes(compress=True)
    assert len(saved) < 1.3 * 10**6
    assert se.from_bytes(saved).to_bytes() == total.to_bytes()


def test_a_retry_is_noticed_whether_or_not_it_is_compressed(tmp_path):
    shard, path = STATES["compressed-grouped"], tmp_path / "a.sev"
    shard.save(path, shard="a", compress=True)
    assert path.stat().st_size < len(shard.to_bytes(shard="a"))
    assert se.load(path).to_bytes() == shard.to_bytes(shard="a")
    assert se.merge([path, shard.to_bytes(shard="a")], expect=1) == shard
    with pytest.raises(se.MergeError, match="different content"):
        se.merge([path, (shard + shard).to_bytes(shard="a", compress=True)])


@pytest.mark.parametrize(
    "layout",
    [["<f8", 10**9], ["<f4", 10**30], ["<f4", -1], ["<f4", 1], ["<f4", 2.5], ["|O", 1200], 7],
    ids=str,
)
def test_the_layout_of_a_packed_array_is_not_trusted(layout):
    header, arrays = archive._unzipped((GOLDEN / "compressed-recent.sev").read_bytes())
    header["packed"]["rows.output"] = layout
    forged = archive._zipped(header, arrays)
    tracemalloc.start()
    with pytest.raises(se.StateError, match="damaged"):
        se.from_bytes(forged)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(forged)


def test_a_value_takes_at_least_a_bit():
    """This is what bounds the memory that a file can ask for."""
    assert len(packing.packed(np.zeros(100_000))) >= 100_000 / 8
