"""Agreement with torchmetrics, on the figures that scikit-learn lacks."""

import numpy as np
import pytest

import streameval as se

torch = pytest.importorskip("torch")
peer = pytest.importorskip("torchmetrics.functional")


def test_calibration_errors_and_predictive_values():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=3000)
    scores = (random.dirichlet(np.ones(4), 3000) + 0.4 * np.eye(4)[truth]) / 1.4
    result = se.evaluate(truth, scores, confidence=True)
    y, s = torch.tensor(truth), torch.tensor(scores)
    binary = peer.calibration_error(s[:, 0].contiguous(), (y == 0).long(), "binary").item()
    assert result[0].calibration_error == pytest.approx(binary, abs=1e-9)
    # For these two, torchmetrics works in float32.
    top_label = peer.calibration_error(s, y, "multiclass", num_classes=4).item()
    assert result.confidence.calibration_error == pytest.approx(top_label, abs=1e-6)
    npv = peer.negative_predictive_value(s, y, "multiclass", num_classes=4, average="macro").item()
    assert result.macro.npv == pytest.approx(npv, abs=1e-6)
