"""A process can load only one backend, so this file runs itself as a script for each."""

import importlib.util
import os
import runpy
import subprocess
import sys
import warnings
from functools import reduce
from itertools import cycle

import numpy as np
import pytest
from sklearn import metrics

import streameval as se

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.dirichlet([1, 1, 1], 50).astype(np.float32)
LABELS = (SCORES + RANDOM.random((50, 3)) / 2).argmax(axis=1)
WEIGHTS = RANDOM.integers(1, 9, 50)
MACRO_F1 = metrics.f1_score(LABELS, SCORES.argmax(axis=1), average="macro")


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_on(backend, tmp_path):
    for name in ("keras", backend):
        if not importlib.util.find_spec(name):
            pytest.skip(f"No module named {name}")
    settings = {"KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, __file__], env=os.environ | settings, check=True, timeout=300)


def callback(template, keys, data, **options):
    return MetricsCallback(template, keys, validation_data=data, **options)


def logged(template, key, data, model=None, **options):
    """After one epoch of a model whose output is its input, outside training."""
    one, logs = callback(template, key, data, **options), {}
    one.set_model(model or IDENTITY)
    one.on_epoch_end(0, logs)
    return pytest.approx(logs[f"val_{key}"])


def check_forms_of_data():
    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            shuffled = RANDOM.permutation(range(index, 50, 2))
            return SCORES[shuffled], LABELS[shuffled]

    def macro_f1(data, **options):
        return logged(se.Multiclass(3), "macro_f1", data, **options)

    assert macro_f1((SCORES, LABELS)) == MACRO_F1
    assert macro_f1([SCORES, LABELS.tolist(), None], validation_batch_size=25) == MACRO_F1
    assert macro_f1(Batches()) == MACRO_F1
    assert macro_f1(cycle(Batches()), validation_steps=2) == MACRO_F1
    assert macro_f1((SCORES, LABELS, WEIGHTS)) == metrics.f1_score(
        LABELS, SCORES.argmax(axis=1), average="macro", sample_weight=WEIGHTS
    )
    inputs = {name: keras.Input([3], name=name) for name in "ab"}
    difference = keras.Model(inputs, inputs["a"] - inputs["b"])
    assert macro_f1(({"b": SCORES, "a": 2 * SCORES}, LABELS), model=difference) == MACRO_F1

    with pytest.raises(se.InputError, match="pass validation_steps"):
        macro_f1(iter(Batches()))
    assert macro_f1(Batches(), validation_steps=3) == MACRO_F1
    with pytest.raises(se.InputError, match="ran out after 2 of 3"):
        macro_f1(iter(Batches()), validation_steps=3)
    with pytest.raises(se.InputError, match=r"differ in length: \[32, 50\]"):
        macro_f1((SCORES[:32], LABELS))
    with pytest.raises(se.InputError, match="no labels"):
        macro_f1(SCORES)
    with pytest.raises(se.InputError, match="several outputs"):
        macro_f1(({"a": SCORES, "b": SCORES}, LABELS), model=keras.Model(inputs, inputs))


def check_a_torch_loader():
    import torch

    rows = torch.utils.data.TensorDataset(*map(torch.tensor, (SCORES, LABELS, [2] * 50)))
    loader = torch.utils.data.DataLoader(rows, 16, shuffle=True)
    assert logged(se.Multiclass(3), "macro_f1", loader) == MACRO_F1
    assert logged(se.Multiclass(3), "count", loader) == 100


def check_forms_of_labels():
    one_hot, names = np.eye(3)[LABELS], ["yak", "cat", "dog"]
    for template in (se.Multiclass(3), se.Confusion(), se.Multiclass(dict(enumerate(names)))):
        for labels in (one_hot, LABELS[:, None]):
            assert logged(template, "macro_f1", (SCORES, labels)) == MACRO_F1
    recall = metrics.recall_score(LABELS == 0, SCORES.argmax(axis=1) == 0)
    assert logged(se.Multiclass(names), "recall/yak", (SCORES, one_hot)) == recall

    tags = SCORES + one_hot / 4 > 0.4
    expected = metrics.f1_score(tags, SCORES >= 0.5, average="macro")
    assert logged(se.Multilabel(3), "macro_f1", (SCORES, tags)) == expected
    with pytest.raises(se.InputError, match="not one-hot"):
        logged(se.Multiclass(3), "macro_f1", (SCORES, tags))
    with pytest.raises(se.InputError, match="use Multiclass"):
        logged(se.Binary(), "f1", (SCORES, one_hot))

    expected = metrics.roc_auc_score(tags[:, 0], SCORES[:, 0], sample_weight=WEIGHTS)
    for labels in (tags[:, 0], tags[:, :1]):
        data = SCORES[:, :1], labels, WEIGHTS
        assert (
            logged(se.Binary(), "roc_auc", data, identity(), validation_batch_size=49) == expected
        )
    expected = metrics.roc_auc_score(tags.ravel(), SCORES.ravel(), sample_weight=WEIGHTS.repeat(3))
    pixels = SCORES[..., None], tags, WEIGHTS
    assert logged(se.Binary(), "roc_auc", pixels, identity()) == expected


def tagger(mask_zero, loss="sparse_categorical_crossentropy"):
    """It tags the tokens 1 and 2 as themselves, and wrongly tags padding as 2."""
    embedding = keras.layers.Embedding(3, 3, mask_zero=mask_zero)
    layers = [keras.Input([4], dtype="int32"), embedding, keras.layers.Activation("softmax")]
    model = keras.Sequential(layers)
    embedding.set_weights([9 * np.eye(3)[[2, 1, 2]]])
    model.compile(keras.optimizers.SGD(0.01), loss, metrics=["accuracy"])
    return model


def check_masked_steps():
    tokens = np.array([[1, 2, 1, 0], [2, 0, 0, 0], [1, 1, 0, 0]])
    data, model = (tokens, tokens), tagger(mask_zero=True)
    ours = callback(se.Multiclass(3), ["accuracy", "count", "log_loss"], data, prefix="our_")
    history = model.fit(*data, validation_data=data, epochs=2, callbacks=[ours], verbose=0).history
    assert history["our_accuracy"] == history["val_accuracy"] == [1, 1]
    assert history["our_count"] == [6, 6]
    assert history["our_log_loss"] == pytest.approx(history["val_loss"], abs=1e-6)

    one_hot = np.eye(3)[tokens] * (tokens > 0)[..., None]
    assert logged(se.Confusion(), "count", (tokens, one_hot), model) == 6
    assert logged(se.Multilabel(3), "count", (tokens, one_hot), model) == 6
    assert logged(se.Multiclass(3), "count", (*data, [1, 10, 100]), model) == 213

    unmasked = tagger(mask_zero=False)
    assert logged(se.Multiclass(3), "accuracy", data, unmasked) == 0.5
    assert logged(se.Multiclass(3), "accuracy", (tokens, one_hot, tokens > 0), unmasked) == 1
    ignoring = tagger(False, keras.losses.SparseCategoricalCrossentropy(ignore_class=0))
    assert logged(se.Multiclass(3), "accuracy", data, ignoring) == 1

    class Stacked(keras.Model):
        def __init__(self, middle):
            super().__init__()
            self.stack = [keras.layers.Masking(), middle, keras.layers.Dense(1, "sigmoid")]

        def call(self, steps):
            return reduce(lambda tensor, layer: layer(tensor), self.stack, steps)

    data = tokens[..., None].astype(np.float32), tokens == 1
    assert logged(se.Binary(), "count", data, Stacked(keras.layers.Dense(2))) == 6
    pooled = Stacked(keras.layers.GlobalAveragePooling1D())
    assert logged(se.Binary(), "count", (data[0], [0, 1, 1]), pooled) == 3
    dropping = Stacked(keras.layers.Conv1D(2, 1))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*destroy the mask")
        with pytest.raises(se.InputError, match="drops the mask"):
            logged(se.Binary(), "count", data, dropping)
        assert logged(se.Binary(), "count", (*data, tokens != 0), dropping) == 6


def check_a_models_own_predict_step():
    class Flipped(keras.Model):
        def call(self, scores):
            return scores

        def predict_step(self, *state_and_data):
            found = super().predict_step(*state_and_data)
            return (1 - found[0], found[1]) if isinstance(found, tuple) else 1 - found

    assert logged(se.Binary(), "accuracy", (np.array([0.1, 0.9]), [1, 0]), Flipped()) == 1


def identity():
    return keras.Sequential([keras.layers.Dropout(0.5)])


def fit(*callbacks, **options):
    """A model that flags no row after its first epoch, 1 of 4 after its second, and so on."""
    layer = keras.layers.Dense(1, "sigmoid", kernel_initializer="ones")
    model = keras.Sequential([keras.Input([1]), layer])
    model.compile(keras.optimizers.SGD(0.0), "binary_crossentropy", **options)
    advance = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, logs: layer.bias.assign([epoch - 0.5])
    )
    return model.fit(
        *FOUR, validation_data=FOUR, epochs=5, callbacks=[advance, *callbacks], verbose=0
    )


FOUR = -np.arange(4.0)[:, None], np.array([0, 1, 0, 0])


def check_early_stopping():
    def stopper():
        return keras.callbacks.EarlyStopping(
            "val_precision", mode="max", patience=1, restore_best_weights=True
        )

    ours, stop = callback(se.Binary(), ["precision", "log_loss"], FOUR), stopper()
    with pytest.warns(se.StreamevalWarning, match="worst value: there are no predicted positives"):
        history = fit(ours, stop).history
    assert history["val_precision"] == [-np.inf, 0, 1 / 2, 1 / 3]
    assert history["val_log_loss"] == pytest.approx(history["val_loss"], rel=1e-5)
    assert (stop.best_epoch, ours.result.fp) == (2, 2)

    with pytest.warns(UserWarning, match="`val_precision` which is not available"):
        fit(stopper(), callback(se.Binary(threshold=0), "precision", FOUR))


def check_frequency_and_names():
    ours = callback(se.Binary(), ["fp"], FOUR, validation_freq=2, prefix="held_out_")
    assert fit(ours).history["held_out_fp"] == [1, 2]
    with pytest.warns(se.StreamevalWarning, match="val_accuracy was in the logs already"):
        fit(callback(se.Binary(), "accuracy", FOUR), metrics=["accuracy"])


def check_example():
    found = runpy.run_module("keras_callback", run_name="__main__")
    assert max(found["history"].history["val_macro_f1"]) > 0.85


def check_other_tasks():
    from task_columns import ARRAYS, TOKENS, all_at_once

    for name, key in ("grades", "ndcg"), ("logits", "f1"):
        template, columns = ARRAYS[name]
        model = keras.Sequential(
            [keras.Input(columns["y_score"].shape[1:]), keras.layers.Identity()]
        )
        right = all_at_once(template, columns).compute().to_dict(key)[key]
        assert logged(template, key, (columns["y_score"], columns["y_true"]), model) == right
    one_hot = np.eye(4)[TOKENS.clip(0)] * (TOKENS >= 0)[..., None]
    assert logged(template, key, (columns["y_score"], one_hot, TOKENS >= 0), model) == right

    model, logs = identity(), {}
    model.compile(loss="sparse_categorical_crossentropy")
    both = callback(
        {"": se.Multiclass(3), "loss": se.Mean()}, ["macro_f1", "mean"], (SCORES, LABELS)
    )
    both.set_model(model)
    both.on_epoch_end(0, logs)
    loss = metrics.log_loss(LABELS, SCORES)
    assert logs == pytest.approx({"val_macro_f1": MACRO_F1, "val_loss_mean": loss}, rel=1e-5)


if __name__ == "__main__":
    import conftest  # it puts the examples on the path
    import keras

    sys.path.append(str(conftest.SUPPORT))

    from streameval.integrations.keras import MetricsCallback

    assert keras.backend.backend() == os.environ["KERAS_BACKEND"]
    warnings.simplefilter("error", se.StreamevalWarning)
    IDENTITY = identity()
    check_forms_of_data()
    check_forms_of_labels()
    check_masked_steps()
    check_a_models_own_predict_step()
    check_other_tasks()
    check_early_stopping()
    if keras.backend.backend() == "torch":
        check_a_torch_loader()
        check_frequency_and_names()  # JAX would take seconds to compile its two fits
    else:
        check_example()
