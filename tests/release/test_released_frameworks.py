"""The integrations keep their names and signatures, and a released checkpoint resumes."""

import importlib

import pytest
from released_library import FRAMEWORKS, integration_instance
from releases import breaks, each, each_release

import streameval as se


@each("exports", FRAMEWORKS)
def test_exports(name, recorded):
    pytest.importorskip(FRAMEWORKS[name])
    assert breaks(importlib.import_module(name), recorded) == []


@each("integration members", FRAMEWORKS)
def test_members(name, recorded):
    pytest.importorskip(FRAMEWORKS[name])
    for made, members in recorded.items():
        assert breaks(integration_instance(name, made), members) == []


@each_release
def test_a_mid_epoch_checkpoint_resumes(folder):
    lightning = pytest.importorskip("lightning")
    from released_training import ROWS, train

    class Counter(lightning.Callback):
        batches = 0

        def on_train_batch_start(self, *_):
            self.batches += 1

    counter, expected = Counter(), se.Binary()
    result = train(counter, ckpt_path=folder / "mid-epoch.ckpt", weights_only=True)
    expected.update(**ROWS)
    assert counter.batches == 6
    assert result.to_dict() == expected.compute().to_dict()
