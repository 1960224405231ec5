import pytest

distributed = pytest.importorskip("distributed")

import os
import signal

import dask.array
import dask.callbacks
import dask.dataframe
import numpy as np
import pandas as pd
from partitions import COUNT, TEMPLATES, in_one_process, partition
from task_columns import ARRAYS, LISTS, all_at_once

import streameval as se
from streameval.integrations.dask import evaluate


@pytest.fixture(scope="module", autouse=True)
def client():
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def frame(load=partition):
    return dask.dataframe.from_map(load, range(COUNT), meta=partition(0))


@pytest.mark.parametrize(("template", "columns"), TEMPLATES.values(), ids=TEMPLATES)
def test_the_bytes_are_those_of_one_process(template, columns):
    assert evaluate(frame(), template, **columns).to_bytes() == in_one_process(template, columns)


def test_compressed_states_are_what_travels():
    template, columns = TEMPLATES["multiclass"]
    results = []

    def note(key, result, *_):
        results.append(result)

    with dask.callbacks.Callback(posttask=note):
        total = evaluate(frame(), template, **columns, compress=True, scheduler="synchronous")
    assert total.to_bytes() == in_one_process(template, columns)
    assert results[-1] == total.to_bytes(compress=True)
    assert all(b'"packed"' in result for result in results if isinstance(result, bytes))


@pytest.mark.parametrize("fault", ["exception", "kill"])
def test_a_task_that_fails_once_counts_once(tmp_path, fault):
    marker, loads = tmp_path / "failed", tmp_path / "loads"

    def load(number):
        with loads.open("a") as log:
            log.write(".")
        if loads.stat().st_size >= COUNT // 2 and not marker.exists():
            marker.touch()
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError("a passing fault")
        return partition(number)

    template, columns = TEMPLATES["exact"]
    total = evaluate(frame(load), template, **columns, retries=1)
    assert loads.stat().st_size > COUNT
    assert total.to_bytes() == in_one_process(template, columns)


def test_arrays_with_different_chunks():
    random = np.random.default_rng(0)
    labels, scores = random.integers(3, size=1000), random.random((1000, 3))
    expected = se.Multiclass(3)
    expected.update(labels, scores)
    y, s = dask.array.from_array(labels, 300), dask.array.from_array(scores, (70, 2))
    assert evaluate(None, se.Multiclass(3), y_true=y, y_score=s) == expected
    assert evaluate({"y": y, "s": s}, se.Multiclass(3), y_true="y", y_score="s") == expected
    table = dask.array.concatenate([y[:, None], s], axis=1)
    assert evaluate(table, se.Multiclass(3), y_true=0, y_score=[1, 2, 3]) == expected
    with pytest.raises(se.InputError, match="differ in length"):
        evaluate(None, se.Multiclass(3), y_true=y[1:], y_score=s)


@pytest.mark.parametrize("scheduler", [None, "synchronous"])
@pytest.mark.parametrize("form", ["arrays", "dict", "table", "dataframe"])
def test_work_that_the_arguments_share_runs_once(tmp_path, form, scheduler):
    def shuffled(block):
        with (tmp_path / "runs").open("a") as log:
            log.write(".")
        return block.take(np.random.default_rng().permutation(len(block)), axis=0)

    labels = np.arange(4000) % 2
    rows = dask.array.from_array(np.stack([labels, labels, labels + 1], axis=1), (1000, 3))
    table, names = rows.map_blocks(shuffled, meta=rows), ["y_true", "y_score", "sample_weight"]
    columns = {name: table[:, index] for index, name in enumerate(names)}
    named = dask.dataframe.from_dask_array(rows, names)
    source, keys = {
        "arrays": (None, columns.values()),
        "dict": (columns, names),
        "table": (table, range(3)),
        "dataframe": (named.map_partitions(shuffled, meta=named), names),
    }[form]
    arguments = dict(zip(names, keys, strict=True))
    result = evaluate(source, se.Binary(), **arguments, scheduler=scheduler).compute()
    assert (result.tp, result.fp, result.fn, result.tn) == (4000, 0, 0, 2000)
    assert (tmp_path / "runs").read_text() == "...."


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_arrays_that_each_repeat_a_shuffle_are_refused(method):
    def from_arrays(rows):
        y, s = (rows[name].to_dask_array(lengths=True) for name in "ys")
        return evaluate(None, se.Binary(), y_true=y, y_score=s)

    shuffled = frame().shuffle("site", shuffle_method=method)
    with pytest.raises(se.InputError, match="Pass the dataframe itself"):
        from_arrays(shuffled)
    expected = evaluate(frame(), se.Binary(), y_true="y", y_score="s")
    assert from_arrays(frame()) == from_arrays(shuffled.persist()) == expected
    table = shuffled[["y", "s"]].to_dask_array(lengths=True)
    assert evaluate(table, se.Binary(), y_true=0, y_score=1) == expected


def test_refusals():
    used = se.Binary()
    used.update(1, 0.9)
    for template, columns, message in [
        (used, {"y_score": "s"}, "holds rows"),
        (se.Binary(), {"y_score": "score"}, "no column is named 'score'"),
        (se.Binary(), {"y_score": "s", "group": "site"}, "group"),
        (se.Binary(), {"y_score": "site"}, "y_score at position 0"),
    ]:
        with pytest.raises(se.InputError, match=message):
            evaluate(frame(), template, y_true="y", **columns)


def test_example(run_example):
    assert "600,000 rows, 3 groups" in run_example("dask_cluster.py")


@pytest.mark.parametrize("stray", ["sample_weights", "weight", "groups", "threshold"])
def test_a_keyword_that_dask_would_ignore_is_refused(stray):
    with pytest.raises(se.InputError, match=stray):
        evaluate(None, se.Binary(), y_true=[1], y_score=[0.5], **{stray: "w"})


@pytest.mark.parametrize("name", [*ARRAYS, *LISTS])
def test_means_queries_and_sentences(name):
    template, columns = (ARRAYS | LISTS)[name]
    if name in ARRAYS:
        rows = {key: dask.array.from_array(column, 8) for key, column in columns.items()}
    else:
        with dask.config.set({"dataframe.convert-string": False}):
            rows = dask.dataframe.from_pandas(pd.DataFrame(columns), 3)
    found = evaluate(rows, template, **{key: key for key in columns}, scheduler="sync")
    assert found == all_at_once(template, columns)


def test_a_template_whose_rows_fit_no_table_or_lack_a_column_is_refused():
    with pytest.raises(se.InputError, match="do not fit a table"):
        evaluate(frame(), se.Detection(), y_true="y", y_pred="s")
    with pytest.raises(se.InputError, match="needs the column values="):
        evaluate(frame(), se.Mean(), y_true="s")
