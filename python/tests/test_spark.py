"""Spark ML estimators give the models of one process, and fail in time when a worker does."""

import os
import shutil
import signal
import socket
import sys
import threading
import time
from itertools import pairwise
from multiprocessing import AuthenticationError
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import pandas as pd
import pytest
from clusters import CUTS, FEATURES, PROBLEMS, SAMPLING, arguments, signal_sender, sorted_frame, squared_error
from docstrings import check_examples, examples_in
from fitting import PLAIN
from made_up_tables import raw_orders
from pyspark import TaskContext, cloudpickle
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import boskage as bk
import boskage.spark as bks
import boskage.xgboost as xgb
import boskage.xgboost.spark as sxgb
from boskage.spark import _estimators
from boskage.spark._channel import ChannelServer, SocketChannel

FRAME = sorted_frame()
NUMBERS = ["a", "b", "c", "late"]
# These leave an estimator nothing to choose, so that it fits what `train` does.
FIXED_PARAMS = {**PLAIN, "learning_rate": 0.1}
STORED = sorted(Path(__file__).parent.glob("stored/*/spark"))
TIMEOUT = 4
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix, to kill and freeze workers")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java, which is neither on the PATH nor at JAVA_HOME")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "200",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    # Spark's workers cannot import the tests' modules.
    cloudpickle.register_pickle_by_value(sys.modules["clusters"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.master("local[3]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def rows(spark):
    pieces = [FRAME[start:end].to_dict("split")["data"] for start, end in pairwise(CUTS)]
    records = spark.sparkContext.parallelize(pieces, len(pieces)).flatMap(lambda piece: piece)
    return spark.createDataFrame(records, list(FRAME.columns)).cache()


def regressor(**params):
    return bks.Regressor(**{"featuresCol": FEATURES, "labelCol": "amount", "n_estimators": 12, **params})


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_model_is_that_of_one_process(rows, problem):
    params, columns = {**FIXED_PARAMS, **PROBLEMS[problem][0]}, PROBLEMS[problem][1]
    kind = {"logistic": bks.Classifier, "softmax": bks.Classifier, "ranking": bks.Ranker}.get(
        problem, bks.Regressor
    )
    settings = {"y": "labelCol", "label_bounds": "labelCol"}
    named = {settings.get(name, f"{name}Col"): key for name, key in columns.items()}
    distributed = kind(featuresCol=FEATURES, n_estimators=6, **named, **params).fit(rows).booster
    local = bk.train(params, bk.Dataset(**arguments(FRAME, columns)), 6)
    assert (distributed.to_bytes(), distributed.history) == (local.to_bytes(), local.history)


def test_an_estimator_chooses_as_that_of_one_process_does(rows):
    distributed = regressor(n_estimators=None, learning_rate=0.4).fit(rows)
    local = bk.Regressor(learning_rate=0.4).fit(FRAME[FEATURES], FRAME.amount)
    assert distributed.booster.to_bytes() == local.booster_.to_bytes()


def test_a_raw_table_gives_the_model_of_one_process(spark):
    whole = raw_orders(600)
    whole["leaves"] = [time.isoformat() for time in whole["leaves"]]
    names, params = list(whole.columns[:-1]), {"max_depth": 3, "learning_rate": 0.3, "group_column": "shop"}
    model = bks.Regressor(featuresCol=names, labelCol="y", **params).fit(
        frame := spark.createDataFrame(whole)
    )
    local = bk.Regressor(**params).fit(whole[names], whole.y)
    assert model.booster.to_bytes() == local.booster_.to_bytes()
    assert [row.prediction for row in model.transform(frame).collect()] == local.predict(
        whole[names]
    ).tolist()


def test_rows_count_in_the_order_that_collect_gives(spark):
    """The partitions are longer than the blocks that go to the workers, and come from a union."""
    table = spark.range(0, 20_000, 1, 2).union(spark.range(-9000, 0).coalesce(1))
    table = table.select(F.array(F.sin("id"), F.col("id") % 7).alias("features"), F.cos("id").alias("label"))
    collected = table.toPandas()
    local = bk.Regressor(n_estimators=4, **SAMPLING).fit(np.stack(collected.features), collected.label)
    for workers in (1, 3):
        distributed = bks.Regressor(n_estimators=4, numWorkers=workers, **SAMPLING).fit(table)
        assert distributed.booster.to_bytes() == local.booster_.to_bytes()


def test_a_ranker_takes_rows_that_were_just_shuffled_by_query(rows):
    """The shuffle has a partition for each worker, and is small enough for Spark to merge them."""
    table = rows.withColumn("best", F.expr("max(a) over (partition by query)"))
    ranker = bks.Ranker(featuresCol=["a", "best"], labelCol="relevance", groupCol="query", n_estimators=2)
    same = FRAME[["a"]].assign(best=FRAME.groupby("query").a.transform("max"))
    local = bk.Ranker(n_estimators=2).fit(same, FRAME.relevance, group=FRAME["query"])
    assert ranker.fit(table).booster.to_bytes() == local.booster_.to_bytes()


def test_a_stage_with_too_few_tasks_fails_without_waiting_for_the_rest(rows, monkeypatch):
    distribute = _estimators.distribute_rows
    monkeypatch.setattr(
        _estimators, "distribute_rows", lambda *given: distribute(*given[:-1], worker_count=2)
    )
    with pytest.raises(bk.ClusterError, match=r"planned 2 barrier task\(s\) for 3 workers"):
        regressor(timeout=60).fit(rows)


def test_workers_may_lack_rows_or_rows_to_validate_on(rows):
    few = FRAME[30:420]
    is_held_out = few["query"] == 20
    table = rows.filter("query between 3 and 41").withColumn("held_out", F.col("query") == 20)
    params = {"n_estimators": 40, "early_stopping_rounds": 2, "learning_rate": 1}
    distributed = regressor(labelCol="visits", validationIndicatorCol="held_out", **params).fit(table).booster
    training, valid = few[~is_held_out], few[is_held_out]
    local = bk.Regressor(**params).fit(
        training[FEATURES], training.visits, X_val=valid[FEATURES], y_val=valid.visits
    )
    assert (distributed.to_bytes(), distributed.history) == (
        local.booster_.to_bytes(),
        local.booster_.history,
    )


def test_a_pipeline_of_sparse_and_dense_vectors_is_saved_and_loaded(rows, tmp_path):
    table = rows.select(
        "grade", *(F.when(F.col(name) > 0, 0).otherwise(F.col(name)).alias(name) for name in "ac"), "b"
    )
    table = table.withColumns({"b": F.nanvl("b", F.lit(0.0)), "d": F.col("a") * F.col("c")})
    assembler = VectorAssembler(inputCols=list("abcd"), outputCol="features")
    params = {"n_estimators": 5, "class_weight": {0: 3}, "monotone_constraints": {1: 1}}
    Pipeline(stages=[assembler, bks.Classifier(labelCol="grade", **params)]).save(str(tmp_path / "plan"))
    Pipeline.load(str(tmp_path / "plan")).fit(table).save(str(tmp_path / "fitted"))
    fitted = PipelineModel.load(str(tmp_path / "fitted"))

    predicted = fitted.transform(table)
    collected = predicted.collect()
    assert {type(row.features).__name__ for row in collected} == {"DenseVector", "SparseVector"}
    x = np.array([row.features.toArray() for row in collected])
    local = bk.Classifier(**params).fit(x, FRAME.grade)
    assert fitted.stages[1].booster.to_bytes() == local.booster_.to_bytes()
    assert [row.prediction for row in collected] == local.predict(x).tolist()
    assert (np.array([row.probability for row in collected]) == local.predict_proba(x)).all()
    accuracy = MulticlassClassificationEvaluator(labelCol="grade", metricName="accuracy").evaluate(predicted)
    assert accuracy == pytest.approx(local.score(x, FRAME.grade))


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.parent.name)
def test_what_earlier_releases_saved_is_loaded(spark, folder):
    """scripts/store_samples.py wrote the files."""
    x = pd.read_csv(folder.parent / "rows.csv").drop(columns="mass")
    estimator = bks.Classifier.load(str(folder / "estimator"))
    params = {param.name: value for param, value in estimator.extractParamMap().items()}
    assert (params["featuresCol"], params["labelCol"], params["max_depth"]) == (list(x), "species", 2)
    assert params["monotone_constraints"] == {1: -1}
    [checkpoint] = params["callbacks"]
    assert vars(checkpoint) == vars(bk.Checkpoint("run.bsk", every=2, resume=True))

    model = bks.ClassifierModel.load(str(folder / "model"))
    assert (model.getOrDefault("featuresCol"), model.getProbabilityCol()) == (list(x), "chances")
    with np.load(folder.parent / "predictions.npz") as expected:
        assert (model.booster.predict(x) == expected["classifier"]).all()


def test_models_from_one_process_predict_on_spark(rows):
    def predicted(model):
        return [row.prediction for row in model.transform(rows).select("prediction").collect()]

    names = bk.Classifier(n_estimators=3).fit(FRAME[FEATURES], FRAME.name)
    assert (
        predicted(bks.ClassifierModel(names.booster_, featuresCol=FEATURES[::-1]))
        == names.predict(FRAME).tolist()
    )
    several = bk.Regressor(n_estimators=3).fit(
        FRAME[FEATURES], FRAME[["amount", "time"]], offset=FRAME[["a", "c"]]
    )
    model = bks.RegressorModel(several.booster_, featuresCol=FEATURES, offsetCol=["a", "c"])
    assert predicted(model) == several.predict(FRAME, FRAME[["a", "c"]]).tolist()
    with pytest.raises(bk.DataError, match="offset"):
        bks.RegressorModel(several.booster_, featuresCol=FEATURES).transform(rows)


def test_a_grid_of_parameters_and_a_binary_evaluator_work(rows):
    table = rows.withColumn("label", F.col("is_high").cast("double"))
    estimator = bks.Classifier(featuresCol=["a", "b", "c"], n_estimators=5, eta=0.5)
    stump, deep = estimator.fit(table, [{estimator.max_depth: 1}, {estimator.max_depth: 6}])
    assert (stump.booster.params["max_depth"], deep.booster.params["learning_rate"]) == (1, 0.5)
    areas = [BinaryClassificationEvaluator().evaluate(model.transform(table)) for model in (stump, deep)]
    assert 0.6 < areas[0] < areas[1]


@pytest.mark.parametrize(
    ("params", "error", "cause"),
    [
        ({"labelCol": "absent"}, bk.DataError, "labelCol names 'absent'"),
        ({"featuresCol": "a"}, bk.DataError, "give a list"),
        ({"validationIndicatorCol": "grade"}, bk.DataError, "must be boolean"),
        ({"numWorkers": 4}, bk.ParameterError, "only 3 tasks at once"),
        ({"objective": "softmax"}, bk.ParameterError, "a Regressor takes"),
        ({"max_depht": 4}, bk.ParameterError, "max_depth"),
        ({"labelCol": "late"}, bk.DataError, r"worker \d \(.*127.0.0.1.*label, row 0"),
    ],
)
def test_bad_input_is_named(rows, params, error, cause):
    with pytest.raises(error, match=cause):
        regressor(**params).fit(rows)


def test_bad_tables_are_named(rows):
    for empty in (rows.limit(0), rows.filter("a > 100")):
        with pytest.raises(bk.DataError, match="no rows"):
            regressor().fit(empty)
    ragged = rows.withColumn("features", F.slice(F.array(*NUMBERS), 1, F.col("grade") + 1))
    with pytest.raises(bk.DataError, match=r"has [23] values, but [12] are needed"):
        regressor(featuresCol="features").fit(ragged)
    with pytest.raises(bk.ClusterError, match="the disk has gone"):
        regressor().fit(rows.withColumn("amount", F.raise_error("the disk has gone").cast("double")))


def test_a_function_is_not_saved(spark, tmp_path):
    with pytest.raises(bk.ParameterError, match=r"callbacks holds .* cannot be saved"):
        regressor(callbacks=[print]).save(str(tmp_path / "plan"))


@needs_signals
@pytest.mark.parametrize(
    ("number", "timeout", "cause"),
    [("SIGKILL", 600, "was lost"), ("SIGSTOP", TIMEOUT, "has not answered for 4")],
)
def test_a_fit_that_loses_a_worker_resumes_on_fewer(rows, tmp_path, number, timeout, cause):
    def loss(y, margin):
        if TaskContext.get().partitionId() == 1:
            (tmp_path / "pid").write_text(str(os.getpid()))
        return margin - y, 1

    # A worker that has just replaced another may spend longer than TIMEOUT on its imports.
    regressor(n_estimators=1).fit(rows)
    checkpoint = bk.Checkpoint(tmp_path / "run.bsk", every=4, resume=True)
    estimator, started = regressor(objective=loss, **SAMPLING), time.monotonic()
    with signal_sender() as send:

        def send_signal(env):
            if env.iteration == 5:
                send(int((tmp_path / "pid").read_text()), getattr(signal, number))

        with pytest.raises(bk.ClusterError, match=rf"worker 1 .*{cause}") as caught:
            estimator.copy().setParams(callbacks=[checkpoint, send_signal], timeout=timeout).fit(rows)
    assert caught.value.worker == 1
    assert time.monotonic() - started < 60
    # The others may have had time to send the rounds since the last save.
    assert (saved := bk.load(checkpoint.path).rounds) in (4, 6)

    seen = []
    resumed = estimator.setParams(callbacks=[checkpoint, seen.append], numWorkers=2).fit(rows)
    assert [env.iteration for env in seen] == list(range(saved, 12))
    whole = bk.Regressor(objective=squared_error, n_estimators=12, **SAMPLING)
    assert resumed.booster.to_bytes() == whole.fit(FRAME[FEATURES], FRAME.amount).booster_.to_bytes()


def test_a_workers_exception_is_raised_and_not_the_failures_that_follow(rows):
    def failing(y, margin):
        if TaskContext.get().partitionId() == 1:
            raise ZeroDivisionError("no luck")
        return margin - y, 1

    with pytest.raises(ZeroDivisionError, match="no luck") as caught:
        regressor(objective=failing).fit(rows)
    assert "worker 1" in str(caught.value.__cause__)


@needs_signals
def test_ctrl_c_frees_the_slots_and_keeps_the_rounds(rows):
    driver = os.getpid()

    def interrupting(y, margin):
        if TaskContext.get().partitionId() == 1 and not margin.any():
            os.kill(driver, signal.SIGINT)
        return margin - y, 1

    with pytest.raises(KeyboardInterrupt) as caught:
        regressor(objective=interrupting, base_score=0, n_estimators=10**8).fit(rows)
    assert caught.value.booster.rounds > 0
    assert regressor().fit(rows).booster.rounds == 12
    assert not [thread for thread in threading.enumerate() if thread.name == "boskage-stage"]


def test_the_driver_admits_only_holders_of_the_secret():
    admitted = SimpleQueue()
    server = ChannelServer("127.0.0.1", b"right", admitted.put)
    address = "127.0.0.1", server.port
    with socket.create_connection(address), socket.create_connection(address) as stray_client:
        stray_client.sendall(b"\x7f\xff\xff\xff and so on")
        with pytest.raises(AuthenticationError):
            SocketChannel.connect(address, b"wrong", 60)
        worker_end = SocketChannel.connect(address, b"right", 60)
        worker_end.send("hello")
        driver_end = admitted.get(timeout=60)
    assert driver_end.receive() == "hello"
    assert admitted.empty()
    for end in (worker_end, driver_end, server):
        end.close()


@pytest.mark.parametrize("docstring", examples_in(bks, sxgb))
def test_an_example_gives_the_output_that_it_shows(spark, docstring):
    check_examples(docstring, spark=spark)


# The compatibility layer. It is here because a second Spark would take long to start.


def test_xgboosts_classifier_is_that_of_one_process_and_can_be_saved(spark, rows, tmp_path):
    labelled = rows.select(
        *"abc", (F.col("a") > 0).cast("int").alias("label"), (F.col("c") > 1).alias("held")
    )
    labelled = labelled.fillna({"label": 0, "held": False})
    params = {"n_estimators": 9, "early_stopping_rounds": 2, "subsample": 0.8, "eta": 0.5}
    estimator = sxgb.SparkXGBClassifier(
        features_col=list("abc"),
        validation_indicator_col="held",
        pred_contrib_col="shap",
        num_workers=2,
        **params,
    )
    Pipeline(stages=[estimator]).fit(labelled).save(str(tmp_path / "model"))
    [model] = PipelineModel.load(str(tmp_path / "model")).stages

    frame = pd.DataFrame(map(tuple, labelled.collect()), columns=labelled.columns)
    x, y, held = frame[list("abc")].to_numpy(float), frame.label, frame.held
    local = xgb.XGBClassifier(**params).fit(x[~held], y[~held], eval_set=[(x[held], y[held])], verbose=False)
    assert model.get_booster().get_dump() == local.get_booster().get_dump()
    scored = model.transform(labelled).collect()
    np.testing.assert_array_equal([row.probability.toArray() for row in scored], local.predict_proba(x))
    assert [row.prediction for row in scored] == local.predict(x).tolist()
    margins = [row.rawPrediction[1] for row in scored]
    np.testing.assert_allclose([row.shap.toArray().sum() for row in scored], margins, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"missing": 0.0, "enable_sparse_data_optim": True}])
def test_xgboosts_ranker_takes_vectors_and_queries_in_any_order(spark, rng, options):
    x = rng.normal(size=(300, 6)) * (rng.random((300, 6)) < 0.4)
    queries, labels = np.arange(300) % 20, (x[:, 0] >= 0) + (x[:, 1] > 0).astype(int)
    records = zip(*x.T.tolist(), queries.tolist(), labels.tolist(), strict=True)
    table = spark.createDataFrame(list(records), [*"abcdef", "query", "label"])
    table = VectorAssembler(inputCols=list("abcdef"), outputCol="features").transform(table)
    model = sxgb.SparkXGBRanker(qid_col="query", n_estimators=3, num_workers=2, **options).fit(table)
    order = queries.argsort(kind="stable")
    local = xgb.XGBRanker(n_estimators=3, missing=options.get("missing", np.nan))
    local.fit(x[order], labels[order], qid=queries[order])
    assert [row.prediction for row in model.transform(table).collect()] == local.predict(x).tolist()
