"""The saved format."""

import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from golden_states import states

import streameval as se
from streameval.state.saving import archive
from streameval.state.saving.encoding import identifying

GOLDEN = Path(__file__).parents[1] / "golden" / "format-1"
STATES = states()


@pytest.mark.parametrize("name", STATES)
@pytest.mark.filterwarnings("ignore:.* is only known")
def test_golden_files(name):
    loaded = se.load(GOLDEN / f"{name}.sev")
    assert loaded == STATES[name]
    assert loaded.shards == {f"golden/{name}"}
    assert repr(loaded.compute().to_dict()) == repr(STATES[name].compute().to_dict())
    # Format 2 differs only in its number where none of its additions is in use.
    header, arrays = archive.unpack(STATES[name].to_bytes(shard=f"golden/{name}"))
    again = archive.with_fields(archive.pack(header, identifying(arrays)), format=1)
    assert again == (GOLDEN / f"{name}.sev").read_bytes()


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", ["binary", "grouped-bounded"])
def test_every_truncation_and_a_flip_in_every_byte_are_noticed(name):
    saved = STATES[name].to_bytes(shard="a")
    for at in range(len(saved)):
        flipped = bytearray(saved)
        flipped[at] ^= 1 << at % 8
        for damaged in (saved[:at], flipped):
            with pytest.raises(se.StateError):
                se.from_bytes(damaged)
    with pytest.raises(se.StateError):
        se.from_bytes(saved + b"\n")


def test_it_is_a_plain_npz_whose_arrays_do_not_grow_with_the_groups():
    members = []
    for groups in (2, 500):
        total = se.Grouped(se.Binary())
        total.update(np.arange(1000) % 2, np.linspace(0, 1, 1000), group=np.arange(1000) % groups)
        with np.load(io.BytesIO(total.to_bytes()), allow_pickle=False) as npz:
            assert json.loads(npz["header.json"])["format"] == 2
            assert len(npz["positives.scores"]) == 500
            members.append(npz.files)
    assert members[0] == members[1]


def test_a_newer_format_says_so():
    saved = archive.pack({"format": archive.FORMAT + 1}, {})
    with pytest.raises(se.StateError, match=r"format 4.*newer.*upgrade"):
        se.from_bytes(saved)


@pytest.mark.parametrize(
    ("name", "member", "spoil"),
    [
        ("binary", "positives.scores", lambda a: a[::-1]),
        ("binary", "negatives.scores", lambda a: a * np.nan),
        ("binary", "positives.sizes", lambda a: a.astype(np.int64) * 10**15),
        ("binary", "counts.columns", lambda a: a + 4),
        ("binary-weighted", "positives.weights", lambda a: -a),
        ("multiclass", "negatives.parts", lambda a: a + 1),
        ("binary-bounded", "cells.levels", lambda a: a + 3),
        ("binary-bounded", "cells.high", lambda a: a - 1),
    ],
)
def test_impossible_content_under_a_good_checksum(name, member, spoil):
    header, arrays = archive.unpack(STATES[name].to_bytes())
    with pytest.raises(se.StateError, match="damaged"):
        se.from_bytes(archive.pack(header, arrays | {member: spoil(arrays[member])}))


def test_a_size_in_a_header_is_not_trusted():
    saved = bytearray(STATES["binary"].to_bytes())
    with (
        zipfile.ZipFile(io.BytesIO(saved)) as original,
        zipfile.ZipFile(forged := io.BytesIO(), "w") as copy,
    ):
        copy.comment = original.comment
        for name in original.namelist():
            copy.writestr(
                name, original.read(name).replace(b"(1,), }" + b" " * 14, b"(100000000000000,), }")
            )
    data = bytearray(forged.getvalue())
    data[-64:] = archive._checksum(memoryview(data))
    with pytest.raises(se.StateError, match="size that it claims"):
        se.from_bytes(data)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "state.sev"
    STATES["binary"].save(path)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"state\.sev"):
        STATES["confusion"].save(path)
    assert se.load(path) == STATES["binary"]
    assert list(tmp_path.iterdir()) == [path]


def test_checkpoints_load_with_weights_only():
    torch = pytest.importorskip("torch")
    torch.save({"metric": STATES["binary"].state_dict()}, buffer := io.BytesIO())
    restored = se.Binary()
    restored.load_state_dict(torch.load(io.BytesIO(buffer.getvalue()), weights_only=True)["metric"])
    assert restored == STATES["binary"]


def test_a_checkpoint_of_other_settings_changes_nothing():
    total = STATES["binary"].copy()
    with pytest.raises(se.MergeError, match="threshold"):
        total.load_state_dict(se.Binary(threshold=0.7).state_dict())
    with pytest.raises(se.StateError):
        total.load_state_dict({})
    assert total == STATES["binary"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    STATES["binary"].save(pipe)
    assert os.read(reader, 1 << 16) == STATES["binary"].to_bytes()
    os.close(reader)


def test_members_of_zip64_are_read(monkeypatch):
    """An array of over 2 GiB has its size in another place."""
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    saved = STATES["binary"].to_bytes()
    assert b"\xff" * 8 in saved
    assert se.from_bytes(saved) == STATES["binary"]
