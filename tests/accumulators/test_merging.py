"""Merging: settings that differ, and shards that repeat or go missing."""

from itertools import permutations

import numpy as np
import pytest

import streameval as se
from streameval.accumulators import intake, merging
from streameval.state.saving import archive


def shard(name, rows=1, label=1):
    total = se.Binary()
    total.update([label] * rows, [0.9] * rows)
    return total.to_bytes(shard=name)


A, B, C = shard("a", 1), shard("b", 10), shard("c", 100)


def count(*items, **options):
    return se.merge(items, **options).compute().count


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        (se.Binary(), se.Binary(threshold=0.7), "threshold differs: 0.5 and 0.7"),
        (se.Binary(), se.Binary(positive=0), "positive"),
        (se.Binary(), se.Binary(ignore=-1), "ignore"),
        (se.Binary(), se.Confusion(), "Binary with Confusion"),
        (se.Confusion(["a", "b"]), se.Confusion(["b", "a"]), "classes"),
        (se.Multiclass(3), se.Multiclass(3, from_logits=True), "from_logits"),
        (se.Multiclass(3), se.Multiclass(3, top_k=[2]), "top_k"),
        (se.from_bytes(shard(None, label=0)), se.from_bytes(shard(None, label=-1)), "third label"),
        (se.from_bytes(A), se.merge([B, A]), "shard 'a' twice"),
    ],
)
def test_a_refused_merge_names_its_cause_and_changes_nothing(one, other, message):
    before = one.to_bytes()
    with pytest.raises(se.MergeError, match=message):
        one += other
    assert one.to_bytes() == before


def test_one_setting_said_two_ways_is_one_setting():
    assert se.Confusion(2) == se.Confusion([False, 1.0])
    assert (
        se.Multilabel(2, threshold=[0, -0.0]).to_bytes() == se.Multilabel(2, threshold=0).to_bytes()
    )
    assert se.Binary() != se.Binary(threshold=0.7)


def test_names_follow_merges_and_stay_out_of_equality(tmp_path):
    total = se.from_bytes(shard(None))
    total.save(tmp_path / "d.sev", shard="d")
    assert total.shards == set()
    assert se.load(tmp_path / "d.sev") == total
    merged = se.merge([se.merge([A, B]).to_bytes(), str(tmp_path / "d.sev"), se.from_bytes(C)])
    assert merged.shards == {"a", "b", "c", "d"}
    merged.reset()
    assert merged.shards == set()


def test_retries_count_once():
    both = se.merge([A, B])
    assert count(A, B, A) == count(both, A) == count(both, both.to_bytes()) == 11
    assert count(both.to_bytes(shard="ab"), C, both.to_bytes(shard="ab"), B) == 111
    assert count(shard(None), shard(None)) == 2


def test_a_repeat_that_differs():
    grown = se.from_bytes(A)
    grown.update(1, 0.9)
    for repeat in (shard("a", 2), grown):
        with pytest.raises(se.MergeError, match="item 1: shard 'a' came before with different"):
            count(A, repeat)
        assert count(A, repeat, on_duplicate="first") == 1
        with pytest.raises(se.MergeError, match="item 0: shard 'a' came before with different"):
            count(repeat, se.merge([A, B]))


@pytest.mark.parametrize("given_as", [list, iter])
def test_a_merged_state_and_its_own_shards_come_in_any_order(given_as, tmp_path):
    (tmp_path / "a.sev").write_bytes(A)
    items = [tmp_path / "a.sev", se.from_bytes(B), C, se.merge([A, B]), shard(None, 1000)]
    expected = se.merge([A, B, C, shard(None, 1000)]).to_bytes()
    for order in permutations(items):
        assert se.merge(given_as(order), expect=4).to_bytes() == expected
    with pytest.raises(se.MergeError, match="shard 'b' twice"):
        se.merge(given_as([se.merge([A, B]), se.merge([B, C])]))


def test_an_iterator_s_states_are_kept_only_while_they_are_small(monkeypatch):
    monkeypatch.setattr(merging, "_MOST_KEPT_BYTES", 1)
    with pytest.raises(se.MergeError, match=r"twice.* put it first"):
        se.merge(iter([A, se.merge([A, B])]))
    assert count(A, se.merge([A, B])) == 11


def test_equal_content_under_other_names_is_no_retry():
    twin = shard("twin", 1)
    assert count(A, twin) == 2
    changed = se.merge([A, B])
    changed.update(1, 0.9)
    with pytest.raises(se.MergeError, match="twice"):
        count(se.merge([A, B]), changed)


def test_expect():
    assert count(A, B, A, expect=2) == count(A, B, expect=["b", "a"]) == 11
    assert count(shard(None), shard(None), expect=2) == 2
    for expect, message in [
        (3, "1 missing"),
        (1, "1 unexpected"),
        (["a", "c"], "missing shards: 'c'; unexpected shards: 'b'"),
    ]:
        with pytest.raises(se.MergeError, match=message):
            count(A, B, A, expect=expect)
    with pytest.raises(se.MergeError, match="no states"):
        count()


def test_a_file_without_a_name_counts_once_however_it_is_spelt(tmp_path):
    (tmp_path / "a.sev").write_bytes(shard(None))
    (tmp_path / "twin.sev").write_bytes(shard(None))
    (tmp_path / "link.sev").symlink_to("a.sev")
    paths = tmp_path / "a.sev", f"{tmp_path}/./a.sev", tmp_path / "link.sev"
    assert (count(*paths), count(*paths, tmp_path / "twin.sev")) == (1, 2)
    with pytest.raises(se.MergeError, match="1 missing"):
        count(*paths, expect=2)


def small_shard(make, seed):
    """They differ in dtype, in ties, in weights, and in whether they have positives."""
    random, total = np.random.default_rng(seed), make()
    truth = random.integers(2, size=30) * (seed % 4 > 0)
    scores = random.random((30, 2)).round(seed + 1).astype([np.float32, float][seed % 2])
    extras = {"sample_weight": random.integers(1, 400, 30)} if seed % 3 == 0 else {}
    extras |= {"group": np.arange(30) % 3} if isinstance(total, se.Grouped) else {}
    output = scores[:, 0] if isinstance(total, se.Binary) else scores
    total.update(truth, y_score=output, **extras)
    return total


@pytest.mark.parametrize(
    "make",
    [se.Binary, lambda: se.Confusion(2), lambda: se.Grouped(se.Multiclass(2, confidence=True))],
)
def test_small_states_wait_for_one_another_and_give_the_same_sum(make, monkeypatch):
    shards = [small_shard(make, seed) for seed in range(9)]
    saved = [one.to_bytes(shard=f"s{n}" if n % 5 else None) for n, one in enumerate(shards)]
    for most_bytes in (1 << 20, 100):
        monkeypatch.setattr(intake, "STAGE_BYTES", most_bytes)
        total = se.merge([*saved[:4], saved[2], *saved[4:]], expect=9)
        assert total == sum(shards)
        assert total.shards == {f"s{n}" for n in range(9) if n % 5}


def test_a_damaged_state_among_small_ones_is_named():
    header, arrays = archive.unpack(B)
    for change in ({"positives.parts": np.ones(1, np.uint8)}, {"counts.rows": np.ones(1, float)}):
        with pytest.raises(se.StateError, match=r"^item 1: the state is damaged[^;]*$"):
            count(A, archive.pack(header, {**arrays, **change}), C)


def test_small_states_with_huge_weights_are_refused_before_they_overflow():
    heavy = se.Binary()
    heavy.update([1], [0.9], sample_weight=[2**62])
    with pytest.raises(se.MergeError, match=r"item 1: .*overflow"):
        count(*[heavy.to_bytes()] * 5)
