import pytest

pytest.importorskip("pyspark")

import json
from functools import partial

import pyarrow as pa
import spark_stream
from partitions import COUNT, TEMPLATES, in_one_process, partition
from pyspark import TaskContext
from pyspark.errors import AnalysisException, StreamingQueryException
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession, functions
from task_columns import ARRAYS, LISTS, all_at_once

import streameval as se
from streameval.integrations.spark import Sink, evaluate


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.maxResultSize": "1m",
        "spark.sql.shuffle.partitions": "4",
    }
    session = (
        SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate()
    )  # two tries a task
    yield session
    session.stop()


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    for number in range(COUNT):
        partition(number).to_parquet(folder / f"{number}.parquet")
    spark.conf.set("spark.sql.files.maxPartitionBytes", "1m")  # so a partition per file
    return spark.read.parquet(str(folder))


@pytest.mark.parametrize(("template", "columns"), TEMPLATES.values(), ids=TEMPLATES)
def test_the_bytes_are_those_of_one_process(frame, template, columns):
    assert frame.rdd.getNumPartitions() == COUNT
    assert evaluate(frame, template, **columns).to_bytes() == in_one_process(template, columns)


def test_a_task_that_fails_once_counts_once(frame, tmp_path):
    def flaky(batches):
        yield from batches
        if TaskContext.get().partitionId() == 1 and TaskContext.get().attemptNumber() == 0:
            (tmp_path / "failed").touch()
            raise OSError("a passing fault")

    template, columns = TEMPLATES["exact"]
    total = evaluate(frame.coalesce(3).mapInArrow(flaky, frame.schema), template, **columns)
    assert (tmp_path / "failed").exists()
    assert total.to_bytes() == in_one_process(template, columns)


def test_probability_vectors(spark):
    rows = [
        (1.0, Vectors.dense(0.2, 0.8)),
        (0.0, Vectors.sparse(2, {0: 1.0})),
        (0.0, Vectors.dense(0.1, 0.9)),
    ]
    vectors = spark.createDataFrame(rows, ["label", "model.probability"])
    for template, scores in [
        (se.Binary(), [0.8, 0, 0.9]),
        (se.Multiclass(2), [[0.2, 0.8], [1, 0], [0.1, 0.9]]),
    ]:
        total = evaluate(
            vectors, template, y_true=functions.col("label"), y_score="model.probability"
        )
        template.update([1, 0, 0], scores)
        assert total == template


def test_one_of_two_scores_ranks_only_if_it_decides_the_other(spark):
    rows = [(1, [-2.0, 2.0], [0.0, 1.0]), (0, [1.0, -1.0], [9.0, 8.0])]
    pairs = spark.createDataFrame(rows, "y int, margins array<double>, logits array<double>")
    template = se.Binary(from_logits=True)
    assert evaluate(pairs, template, y_true="y", y_score="margins").compute().accuracy == 1
    with pytest.raises(se.InputError, match="the difference of two logits"):
        evaluate(pairs, template, y_true="y", y_score="logits")


def test_null_vectors_are_skipped_or_refused(spark):
    rows = [(1, Vectors.dense(0.2, 0.8), True), (0, None, False)]
    vectors = spark.createDataFrame(rows, ["y", "s", "keep"]).coalesce(1)
    total = evaluate(vectors, se.Binary(), y_true="y", y_score="s", mask="keep")
    assert (total.compute().tp, total.compute().count) == (1, 1)
    with pytest.raises(se.InputError, match="y_score at position 1"):
        evaluate(vectors, se.Binary(), y_true="y", y_score="s")


@pytest.fixture(params=[1, 100], ids=["a batch per row", "one batch"])
def gaps(spark, request):
    """One good row, and three whose lists are null, empty and too long."""
    rows = [
        (2, [0, 0, 1], [0.1, 0.2, 0.7], [0.3, 0.7], True),
        (-1, None, None, None, False),
        (-1, [], [], [], False),
        (-1, [0] * 4, [0.1] * 4, [0.1] * 4, False),
    ]
    schema = "y int, hot array<int>, s array<double>, two array<double>, keep boolean"
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", request.param)
    yield spark.createDataFrame(rows, schema).coalesce(1)
    spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")


def test_the_lists_of_skipped_rows_are_not_checked(gaps):
    scores, one = [[0.1, 0.2, 0.7]], functions.lit(1)
    for template, columns, row in [
        (se.Binary(), {"y_true": one, "y_score": "two"}, {"y_true": 1, "y_score": 0.7}),
        (se.Multilabel(3), {"y_true": "hot"}, {"y_true": [[0, 0, 1]]}),
        (se.Grouped(se.Multiclass(3)), {"y_true": "y", "group": one}, {"y_true": 2, "group": 1}),
    ]:
        total = evaluate(gaps, template, **{"y_score": "s"} | columns, mask="keep")
        template.update(**{"y_score": scores} | row)
        assert total == template
    missing = gaps.where("s is null or size(s) < 4")
    ignoring = evaluate(missing, se.Multiclass(3, ignore=-1), y_true="y", y_score="s")
    assert ignoring.compute().count == 1
    with pytest.raises(se.InputError, match=r"y_score at position .* is missing"):
        evaluate(missing, se.Multiclass(3), y_true=one, y_score="s")
    with pytest.raises(se.InputError, match=r"different lengths: 3, 4|each of the 3 classes"):
        evaluate(gaps.where("size(s) > 0"), se.Multiclass(3), y_true=one, y_score="s")


def test_a_state_too_large_for_the_driver_suggests_max_bytes(spark):
    rows = spark.range(0, 400_000, 1, 4).select(
        (functions.col("id") % 2).alias("y"), functions.rand(0).alias("s")
    )
    with pytest.raises(se.InputError, match="max_bytes, pass compress=True"):
        evaluate(rows, se.Binary(), y_true="y", y_score="s")
    # The four states together are past the cap, so they must have been merged on the workers.
    total = evaluate(rows, se.Binary(max_bytes=1 << 20), y_true="y", y_score="s")
    assert total.compute().count == 400_000


def test_compression_fits_more_rows_under_the_cap(spark):
    scores = functions.rand(0).cast("float").alias("s")
    rows = spark.range(0, 400_000, 1, 2).select((functions.col("id") % 2).alias("y"), scores)
    total = evaluate(rows, se.Binary(), y_true="y", y_score="s", compress=True)
    assert total.compute().count == 400_000
    assert len(total.to_bytes()) > 1 << 20


def test_refusals_and_no_rows(spark):
    rows = spark.createDataFrame([(1, [0.1, 0.9]), (0, None)], "y int, s array<double>").coalesce(1)
    with pytest.raises(se.InputError, match="partition 0: y_score at position 1"):
        evaluate(rows, se.Binary(), y_true="y", y_score="s")
    with pytest.raises(se.InputError, match="the columns are 'y', 's'"):
        evaluate(rows, se.Binary(), y_true="y", y_score="score")
    assert evaluate(rows.limit(0), se.Binary(), y_true="y", y_score="s") == se.Binary()


def test_a_sink_counts_each_batch_once_across_restarts(spark, tmp_path):
    template = se.Window(se.Binary(max_bytes=2048), span="2m", step="1m")
    path, expected, calls = tmp_path / "total.sev", template.copy(), []
    (tmp_path / "events").mkdir()

    def arrive(minute):
        rows = {"y": [n % 2 for n in range(500)], "s": [(n + minute) / 512 for n in range(500)]}
        lines = [{"y": y, "s": s, "t": 60 * minute} for y, s in zip(*rows.values(), strict=True)]
        (tmp_path / "events" / f"{minute}.json").write_text("\n".join(map(json.dumps, lines)))
        expected.update(rows["y"], rows["s"], time=60 * minute)

    def run(fail=None, checkpoint="checkpoint"):
        sink = Sink(path, template, y_true="y", y_score="s", time="t", compress=True)

        def each_batch(frame, batch_id):
            calls.append(batch_id)
            if fail != "before":
                sink(frame, batch_id)
            if fail:
                raise OSError("a passing fault")

        stream = spark.readStream.schema("y int, s double, t long").json(str(tmp_path / "events"))
        writer = stream.writeStream.foreachBatch(each_batch).trigger(availableNow=True)
        query = writer.start(checkpointLocation=str(tmp_path / checkpoint))
        query.awaitTermination()
        return query.id

    arrive(0)
    arrive(1)
    with pytest.raises(StreamingQueryException, match="a passing fault"):
        run(fail="before")
    assert not path.exists()
    with pytest.raises(StreamingQueryException, match="a passing fault"):
        run(fail="after")
    assert se.load(path) == expected
    arrive(2)
    query = run()
    assert calls == [0, 0, 0, 1]
    assert se.load(path) == expected
    assert (se.load(path).shards, expected.expired) == ({f"spark/{query}"}, 500)
    with pytest.raises(StreamingQueryException, match=f"belongs to another query, {query}"):
        run(checkpoint="another")
    assert se.load(path) == expected


@pytest.fixture
def two_batches(spark, tmp_path):
    """A stream of four rows, in which each batch has the same two."""
    (tmp_path / "events").mkdir()
    for name in "ab":
        (tmp_path / "events" / f"{name}.json").write_text('{"y": 1, "s": 0.9}\n{"y": 0, "s": 0.2}')
    reader = spark.readStream.schema("y int, s double").option("maxFilesPerTrigger", 1)
    return reader.json(str(tmp_path / "events"))


def test_no_output_mode_counts_a_row_twice(two_batches, tmp_path):
    def counted(name, stream, mode):
        sink = Sink(tmp_path / name, se.Binary(), y_true="y", y_score="s", sample_weight="count")
        writer = stream.writeStream.foreachBatch(sink).trigger(availableNow=True)
        checkpoint = str(tmp_path / f"{name}.checkpoint")
        writer.start(outputMode=mode, checkpointLocation=checkpoint).awaitTermination()
        return se.load(tmp_path / name).compute().count

    totals = two_batches.groupBy("y", "s").count()
    assert counted("whole", totals, "complete") == 4
    assert counted("rows", two_batches.withColumn("count", functions.lit(1)), "update") == 4
    with pytest.raises(StreamingQueryException, match=r"output mode update.*Sink\.start"):
        counted("changes", totals, "update")
    assert not (tmp_path / "changes").exists()


def test_start_sets_the_mode_append(two_batches, tmp_path):
    sink = Sink(tmp_path / "total.sev", se.Binary(), y_true="y", y_score="s")
    changes = two_batches.groupBy("y", "s").count().writeStream.outputMode("update")
    with pytest.raises(AnalysisException, match=r"(?i)append"):
        sink.start(changes, checkpointLocation=str(tmp_path / "unused"))
    query = sink.start(two_batches, checkpointLocation=str(tmp_path / "checkpoint"))
    try:
        query.processAllAvailable()
    finally:
        query.stop()
    assert se.load(tmp_path / "total.sev").compute().count == 4


def test_what_a_sink_refuses(spark, tmp_path, monkeypatch):
    """Here a frame is an accumulator, since a Spark job for each call would take minutes."""
    monkeypatch.setattr("streameval.integrations.spark.evaluate", lambda frame, *_, **__: frame)
    path, one, none = tmp_path / "total.sev", se.Binary(), se.Binary()
    one.update([1], [0.75])
    one.sparkSession = none.sparkSession = spark
    make = partial(Sink, y_true="y", y_score="s")
    sink = make(path, se.Binary())
    with pytest.raises(se.MergeError, match="does not exist, but this query is at batch 3"):
        sink(one, 3)
    sink(one, 0)
    size = path.stat().st_size
    for batch_id in range(1, 50):
        sink(none if batch_id == 7 else one, batch_id)
    sink(one, 49)
    saved = path.read_bytes()
    assert se.load(path).compute().count == 49
    assert len(saved) < size + 10
    for frame, batch_id, fault in (
        (one, 51, "a gap"),
        (one, 48, "step back"),
        (none, 49, "other rows"),
    ):
        with pytest.raises(se.MergeError, match=fault):
            sink(frame, batch_id)
    with pytest.raises(se.MergeError, match=r"total\.sev: .*threshold"):
        make(path, se.Binary(threshold=0.1))(one, 50)
    assert path.read_bytes() == saved
    sink(one, 50)
    with pytest.raises(se.MergeError, match="different content"):
        se.merge([saved, path])
    one.save(path)
    with pytest.raises(se.MergeError, match="not written by a Sink"):
        sink(one, 0)
    with pytest.raises(se.InputError, match="folder on the driver"):
        make("s3://bucket/total.sev", se.Binary())
    with pytest.raises(se.MergeError, match="use Window"):
        make(path, se.Recent(se.Binary(), rows=5))


def test_the_streaming_example(spark, tmp_path):
    assert spark_stream.run(spark, tmp_path).compute().count == 600


def test_example(run_example):
    assert "597 rows, 10 classes" in run_example("spark_job.py")


@pytest.mark.parametrize("name", ["grades", "logits", *LISTS])
def test_means_queries_and_sentences(spark, name):
    template, columns = (ARRAYS | LISTS)[name]
    lists = {key: getattr(column, "tolist", column.copy)() for key, column in columns.items()}
    rows = spark.createDataFrame(pa.table(lists)).coalesce(1)
    assert evaluate(rows, template, **{key: key for key in columns}) == all_at_once(
        template, columns
    )
