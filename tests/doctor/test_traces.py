"""What `doctor` makes of a failure's structure. The layouts follow the output of Spark 4.1 on real failures."""

import json
import re
from pathlib import Path

import pytest
import yaml

CASES = Path(__file__).with_name("logs")
EXPECTED = yaml.safe_load((CASES / "expected.yaml").read_text())


def logged(level, message):
    return f"26/03/01 10:00:00 {level} {message}\n"


def traceback(*frames, error):
    listed = "".join(f'  File "{file}", line {line}, in {name}\n    step(rows)\n' for file, line, name in frames)
    return f"Traceback (most recent call last):\n{listed}{error}\n"


def jvm(error, *frames):
    return error + "\n" + "".join(f"\tat {frame}\n" for frame in frames)


START = logged("INFO", "SparkContext: Running Spark version 4.1.3")
JOB = logged("INFO", "SparkContext: Starting job: count at etl.py:9")
DONE = logged("INFO", "DAGScheduler: Job 0 finished: count at etl.py:9, took 3.1 s")
STOP = logged("INFO", "SparkContext: Successfully stopped SparkContext")
ABORT = logged("ERROR", "TaskSetManager: Task 0 in stage 1.0 failed 4 times; aborting job")
LOST = "26/03/01 10:00:00 WARN TaskSetManager: Lost task 0.0 in stage 1.0 (TID 1) (10.0.0.7 executor 1): "
MAIN = ("/tmp/sparkeks-x1y2/etl.py", 30, "<module>")
PYSPARK = ("/opt/spark/python/lib/pyspark.zip/pyspark/sql/dataframe.py", 443, "collect")
WORKER = ("/opt/spark/python/lib/pyspark.zip/pyspark/worker.py", 80, "main")
PANDAS = ("/usr/local/lib/python3.10/dist-packages/pandas/core/frame.py", 4102, "__getitem__")
SPARK_FRAME = "org.apache.spark.scheduler.Task.run(Task.scala:147)"
PY4J = traceback(MAIN, PYSPARK, error="py4j.protocol.Py4JJavaError: An error occurred while calling o1.save.")
IN_UDF = traceback(WORKER, ("/var/data/spark-1/spark-2/rates.py", 9, "rate"), PANDAS, error="KeyError: 'eur'")
UDF_TASK = f"{LOST}org.apache.spark.api.python.PythonException: {IN_UDF}\n\tat {SPARK_FRAME}\n"
THROTTLED = jvm("a.S3Exception: Please reduce your request rate.", SPARK_FRAME)
CONVERTED = (
    "pyspark.errors.exceptions.captured.PythonException: \n"
    "  An exception was thrown from the Python worker. Please see the stack trace below."
)


def verdicts(findings):
    return [(finding.code, finding.severity) for finding in findings]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_gets_one_error_with_the_expected_advice(read, name):
    (finding,) = read((CASES / f"{name}.log").read_text())
    assert finding.severity == "error" and finding.code != "unknown-cause"
    assert re.search(EXPECTED[name]["advice"], f"{finding.message} {finding.fix}")


@pytest.mark.parametrize(
    "log",
    [
        UDF_TASK + ABORT + traceback(MAIN, PYSPARK, error=CONVERTED) + IN_UDF,
        traceback(MAIN, PYSPARK, error=CONVERTED) + IN_UDF,
        f"{PY4J}: org.apache.spark.SparkException: Job aborted due to stage failure: {UDF_TASK[18:]}",
        PY4J
        + jvm(": org.apache.spark.SparkException: Job aborted.", SPARK_FRAME)
        + "Caused by: "
        + UDF_TASK[len(LOST) :],
        UDF_TASK + ABORT,
        json.dumps({"level": "WARN", "logger": "TaskSetManager", "msg": UDF_TASK[39:]}),
    ],
    ids=["whole", "driver-only", "rdd", "caused-by", "caught", "json"],
)
def test_an_exception_in_a_udf_names_the_users_last_frame(read, log):
    (finding,) = read(log)
    assert (finding.code, finding.severity) == ("udf-error", "error")
    assert finding.message.endswith("(at rates.py:9 in rate): KeyError: 'eur'")


SUBMIT = ("com.acme.Etl.main(Etl.scala)", "org.apache.spark.deploy.SparkSubmit.main(SparkSubmit.scala)")


@pytest.mark.parametrize(
    ("code", "place", "log"),
    [
        ("code-error", "etl.py:30", traceback(MAIN, PANDAS, error="KeyError: 'eur'")),
        ("code-error", "etl.py:30", traceback(MAIN, error="checks.NoRowsToday")),
        (
            "code-error",
            "etl.py:30",
            traceback(("/tmp/spark-1/sparkeks_launcher.py", 73, "<module>"), MAIN, error="AssertionError"),
        ),
        (
            "code-error",
            "/app/io.py:4 in load",
            traceback(("/app/io.py", 4, "load"), error="KeyError: 'a'")
            + "\nThe above exception was the direct cause of the following exception:\n\n"
            + traceback(MAIN, error="RuntimeError: could not load"),
        ),
        (
            "code-error",
            "Etl.scala:12 in Etl$.load",
            jvm(
                'Exception in thread "main" java.util.NoSuchElementException: None.get',
                "scala.None$.get(Option.scala:627)",
                "com.acme.Etl$.load(Etl.scala:12)",
                *SUBMIT,
            ),
        ),
        (
            "udf-error",
            "Rates.java:8 in Rates.call",
            jvm(f"{LOST}org.apache.spark.SparkException: [FAILED_EXECUTE_UDF] The function failed", SPARK_FRAME)
            + jvm("Caused by: java.lang.NullPointerException", "com.acme.Rates.call(Rates.java:8)")
            + ABORT,
        ),
        (
            "unknown-cause",
            "Etl.scala:12 in Etl$.load",
            jvm(
                'Exception in thread "main" java.lang.IllegalStateException: odd',
                "com.vendor.Reader.open(Reader.java:3)",
                "com.acme.Etl$.load(Etl.scala:12)",
                *SUBMIT,
            ),
        ),
        (
            "spark-error",
            "etl.py:30",
            traceback(MAIN, PYSPARK, error="pyspark.AnalysisException: [AMBIGUOUS_REFERENCE] id"),
        ),
        (
            "invalid-value",
            "/app/clean.py:20",
            traceback(MAIN, PYSPARK, error="pyspark.NumberFormatException: [CAST_INVALID_INPUT] 'x'")
            + '== DataFrame ==\n"cast" was called from\n/app/clean.py:20\n',
        ),
    ],
)
def test_the_place_in_the_users_code_is_given(read, code, place, log):
    (finding,) = read(START + log + STOP)
    assert (finding.code, finding.severity) == (code, "error")
    assert f"(at {place})" in finding.message


def test_the_root_cause_wins_and_a_suppressed_exception_does_not_count(read):
    log = (
        jvm(f"{PY4J}: java.nio.file.AccessDeniedException: s3a://lake/a", SPARK_FRAME)
        + "\tSuppressed: java.io.IOException: No space left on device\n\t\tat a.B.c(B.java:1)\n"
        + jvm("Caused by: a.SdkClientException: Unable to load credentials from any provider", SPARK_FRAME)
        + jvm("Caused by: java.net.UnknownHostException: example.invalid", SPARK_FRAME)
    )
    assert verdicts(read(log)) == [("s3-credentials", "error")]


def test_the_tasks_root_cause_explains_an_error_class_that_hides_it(read):
    outer = "org.apache.spark.SparkException: [TASK_WRITE_FAILED] Task failed while writing rows"
    log = jvm(LOST + outer, SPARK_FRAME) + f"Caused by: {THROTTLED}" + ABORT
    final = traceback(MAIN, PYSPARK, error="pyspark.SparkException: [TASK_WRITE_FAILED] Task failed")
    assert verdicts(read(log + final)) == [("s3-throttled", "error")]


def test_a_trace_that_the_operator_quotes_is_unfolded(read):
    trace = jvm("java.lang.RuntimeException: failed", SPARK_FRAME) + f"Caused by: {THROTTLED}"
    assert verdicts(read(f"ERROR controller.go:1 {json.dumps(trace)}")) == [("s3-throttled", "error")]


def test_the_frames_tell_a_full_gpu_at_start_from_one_that_a_task_fills(read):
    def code(frame):
        return read(jvm("ai.rapids.cudf.CudaException: out of memory", frame))[0].code

    assert code("com.nvidia.spark.rapids.GpuDeviceManager$.initializeGpu(GpuDeviceManager.scala:1)") == "gpu-shared"
    assert code("ai.rapids.cudf.Table.concatenate(Native Method)") == "gpu-out-of-memory"


def test_code_in_a_traceback_is_not_evidence(read):
    log = traceback(MAIN, error="ValueError: no").replace("step(rows)", 'log.info(" ERROR NoSuchBucket")')
    assert verdicts(read(log)) == [("code-error", "error")]


def test_what_ended_the_job_comes_before_earlier_trouble(read):
    earlier = logged("ERROR", "TaskSchedulerImpl: Lost executor 2: OOMKilled")
    findings = read(START + earlier + traceback(MAIN, error="KeyError: 1"))
    assert verdicts(findings) == [("code-error", "error"), ("memory-kill", "warning")]


def test_a_class_that_only_tasks_miss_is_blamed_on_the_executors(read):
    missing = jvm("java.lang.ClassNotFoundException: com.acme.Rates", SPARK_FRAME)
    assert "executors' class path" in read(LOST + missing + ABORT)[0].message
    assert "executors" not in read(missing)[0].message


def test_the_class_that_lacks_a_method_decides_and_not_its_types(read):
    def code(method):
        return read(f"java.lang.NoSuchMethodError: '{method}'")[0].code

    assert code("scala.Option org.apache.spark.sql.Column.expr(scala.Int)") == "spark-version"
    assert code("org.apache.spark.Seq scala.Predef$.wrapRefArray(java.lang.Object[])") == "scala-version"
    assert code("scala.Option com.google.common.Maps.get(org.apache.spark.Key)") == "library-version"


LOGGED = "ERROR:root:no earlier output\n"


@pytest.mark.parametrize(
    "log",
    [
        START + JOB + UDF_TASK + DONE + STOP,
        logged("WARN", "NativeCodeLoader: Unable to load native-hadoop library") + UDF_TASK + "done\n",
        START + logged("WARN", "Invoker: will retry") + THROTTLED,
        START + JOB + logged("ERROR", "TaskSchedulerImpl: Lost executor 2: OOMKilled") + DONE + STOP,
        START + JOB + DONE + logged("ERROR", "Inbox: Ignoring error") + jvm("a.OddException: x", SPARK_FRAME) + STOP,
        START + JOB + DONE + logged("ERROR", "Lost executor 1: deleted by a user or the framework") + STOP,
        START + LOGGED + traceback(MAIN, error="KeyError: 1") + JOB + DONE + STOP,
        START + LOGGED + traceback(MAIN, error="KeyError: 1") + "INFO:root:loaded 3 rows\n",
        START + "WARNING:root:will retry\n" + traceback(("/app/io.py", 4, "load"), error="TimeoutError: slow") + STOP,
        START + JOB + UDF_TASK + ABORT + JOB + DONE + STOP,
        START + "/app/gpu.py:52: UserWarning: Found no NVIDIA driver on your system\n",
        START + logged("INFO", "DAGScheduler: Stage 3 failed in 1 s due to Job 2 cancelled") + STOP,
        START + '{"level": "ERROR", "logger": "SQLQueryContextLogger", "msg": "[TABLE_OR_VIEW_NOT_FOUND] t"}\n' + STOP,
        'FailedMount MountVolume.SetUp failed for volume "spark-conf-volume-exec" : "spark-exec-1-conf-map" not found',
        START + JOB + DONE + "Error: 3 rows were skipped\nexec time: 4s\n" + STOP,
    ],
    ids=[
        *("retried-task", "retried-at-level-warn", "warning-with-trace", "executor-replaced", "noise-at-shutdown"),
        *("executor-deleted-at-shutdown", "logged-then-job", "logged-then-log", "logged-in-function", "caught-abort"),
        *("python-warning", "cancelled-stage", "caught-query-error", "late-config-map", "own-output"),
    ],
)
def test_a_run_that_may_be_healthy_gets_no_error(read, log):
    assert "error" not in [finding.severity for finding in read(log)]


@pytest.mark.parametrize(
    "log",
    [
        START + JOB + ABORT + STOP,
        START + JOB + traceback(MAIN, error="KeyError: 1") + DONE + STOP,
        START + JOB + DONE + STOP + traceback(MAIN, error="KeyError: 1"),
        START + "INFO:root:loading\n" + traceback(MAIN, error="KeyError: 1") + STOP,
        START + logged("WARN", "Utils: odd") + traceback(MAIN, PYSPARK, error="")[:-20],
        START + PY4J,
        START + JOB + DONE + logged("INFO", "SparkContext: SparkContext is stopping with exitCode 1.") + STOP,
        START
        + JOB
        + DONE
        + logged("ERROR", "Etl: failed")
        + jvm("a.OddException", "com.acme.Etl.run(Etl.java:3)")
        + STOP,
        logged("INFO", "LoggingPodStatusWatcherImpl: State changed, new state:") + "\t phase: Failed\n",
        START + "Killed\n",
        START + traceback(MAIN, error="pyspark.StreamingQueryException: [STREAM_FAILED] x") + JOB + DONE + STOP,
        START + jvm('Exception in thread "main" a.OddException: x', SPARK_FRAME) + JOB + DONE + STOP,
    ],
    ids=[
        *("abort-alone", "parallel-job-finishes", "stopped-in-finally", "below-own-info", "cut-traceback"),
        *("cut-after-wrapper", "exit-code", "caught-in-main", "spark-submit", "shell"),
        *("other-stream-goes-on", "other-thread-goes-on"),
    ],
)
def test_a_failed_run_always_gets_an_error(read, log):
    assert read(log)[0].severity == "error"


def test_a_log_that_just_stops_is_not_called_healthy(read):
    assert verdicts(read(START + JOB)) == [("log-incomplete", "warning")]
    assert read(START + JOB + DONE + STOP) == []


def test_the_tail_of_a_stack_trace_is_not_called_healthy(read):
    assert verdicts(read(f"\tat {SPARK_FRAME}\n\t... 9 more\n{STOP}")) == [("log-incomplete", "warning")]


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    "paste",
    [
        lambda line: line + "\r",
        lambda line: f"\x1b[31m{line}\x1b[0m",
        lambda line: line.replace("\t", "    "),
        lambda line: line.replace(" ", "\xa0"),
        lambda line: line.strip(),
        lambda line: "    " + line,
        lambda line: "> " + line,
        lambda line: "Mar 01 10:00:00 node-7 spark[311]: " + line,
        lambda line: "[pod/etl-driver/spark-kubernetes-driver] 2026-03-01T10:00:00.123456789Z " + line,
        lambda line: "[2026-03-01, 10:00:00 UTC] {pod_manager.py:472} INFO - [base] " + line,
        lambda line: json.dumps({"log": line + "\n", "stream": "stderr"}),
    ],
    ids=[
        "crlf",
        "colour",
        "spaces",
        "nbsp",
        "unindented",
        "indented",
        "quoted",
        "syslog",
        "kubectl",
        "airflow",
        "shipper",
    ],
)
def test_a_case_reads_the_same_however_it_was_pasted(read, name, paste):
    log = (CASES / f"{name}.log").read_text()
    assert read("".join(paste(line) + "\n" for line in log.splitlines())) == read(log)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_that_is_cut_anywhere_after_its_cause_keeps_it(read, name):
    lines = (CASES / f"{name}.log").read_text().splitlines(keepends=True)
    (whole,) = read("".join(lines))
    for end in range(whole.line + 2, len(lines)):
        assert whole.code in [finding.code for finding in read("".join(lines[:end]))], end
