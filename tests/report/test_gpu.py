"""The accumulators' names and formats are those of GpuTaskMetrics.scala in the RAPIDS releases that each test names."""

import json
from dataclasses import asdict

import pytest

from sparkeks.features.rapids.settings import PLUGIN
from sparkeks.report.logs.locate import run_at
from sparkeks.report.page import page
from sparkeks.report.text import describe
from tests.jobs.support import codes, spec_of
from tests.report.support import Log, eight_executors, follow, plan, report_of, thrown

GIB = 2**30
OUT_OF_MEMORY = thrown("com.nvidia.spark.rapids.jni.GpuSplitAndRetryOOM: GPU OutOfMemory: could not split inputs")
CUDA_OUT_OF_MEMORY = thrown(
    "org.apache.spark.api.python.PythonException: Traceback (most recent call last):\n"
    '  File "infer.py", line 9, in predict\n    return model(batch)\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
)
TASKS = [("1", 0, 100)] * 4
CONCURRENT = "spark.rapids.sql.concurrentGpuTasks"
ONE_AT_A_TIME = {CONCURRENT: "1", f"{CONCURRENT}.dynamic": "false"}
SPILLED = {"Memory Bytes Spilled": 3 * GIB, "Disk Bytes Spilled": GIB}


def gpu_log(conf=None, **stage):
    return Log(conf={"spark.plugins": PLUGIN, **(conf or {})}, gpu_share=0.25).executor().stage(TASKS, **stage).end(100)


def test_retries_and_waiting_are_summed_and_shown_everywhere(read, tmp_path):
    updates = {
        "gpuSemaphoreWait": "00:00:10.250",
        "gpuRetryCount": "3",
        "gpuSplitAndRetryCount": "1",
        "gpuRetryBlockTime": "01:02:03.004",
        "gpuRetryComputationTime": "00:00:00.996",
        "gpuOnGpuTasksWaitingGPUAvgCount": "0.5",
        "number of output rows": "77",
    }
    report = read(gpu_log(updates=updates))
    expected = {"wait_s": 41, "wait_share": 0.1025, "retries": 12, "split_retries": 4, "retry_s": 4 * 3724}
    assert asdict(report)["gpu"]["metrics"].items() >= expected.items()
    for shown in (describe([report], None), page([run_at(str(tmp_path / "log"))], [report], None)):
        assert "tasks waited 41.0 s" in shown and "retried 12 times" in shown and "GPU spill" in shown
    (tmp_path / "spaced").write_text("\n".join(map(json.dumps, gpu_log(updates=updates).events)))
    assert report_of(tmp_path / "spaced").gpu == report.gpu


@pytest.mark.parametrize(
    ("updates", "metrics", "expected"),
    [
        ({"gpuSpillBlockTime": "00:00:01.000"}, SPILLED, (12, 4, None)),
        ({"gpuSpillToHostTime": "00:00:01.000", "gpuMaxDeviceMemoryBytes": str(GIB)}, SPILLED, (12, 0, 1)),
        ({"gpuSpillToHostTime": "00:00:00.500", "gpuSpillToDiskTime": "00:00:00.500"}, {}, (0, None, None)),
        (
            {
                "gpuSpillToHostTime": "00:00:01.000",
                "gpuSpillToHostBytes": "2.00GB (2147483648 bytes)",
                "gpuSpillToDiskBytes": "512,00MB (536870912 bytes)",
                "gpuMaxDeviceMemoryBytes": "2.00GB (2147483648 bytes)",
            },
            SPILLED,
            (8, 2, 2),
        ),
    ],
    ids=["23.04", "24.10", "25.02", "26.02"],
)
def test_each_release_reports_spill_in_its_own_way(read, updates, metrics, expected):
    found = read(gpu_log(updates=updates, metrics=metrics)).gpu.metrics
    sizes = (found.spill_host_bytes, found.spill_disk_bytes, found.peak_memory_bytes)
    assert (tuple(size and size / GIB for size in sizes), found.spill_s) == (expected, 4)


def test_a_release_without_these_accumulators_is_not_said_to_have_had_no_retries(read):
    report = read(gpu_log())
    assert report.gpu.metrics is None and "GPU retry" not in describe([report], None)


def test_a_task_of_a_cancelled_stage_has_its_accumulators_in_its_end_reason(read):
    reason = {"Reason": "TaskKilled", "Accumulator Updates": [{"ID": 1, "Name": "gpuRetryCount", "Update": "2"}]}
    assert read(gpu_log(reason=reason)).gpu.metrics.retries == 8


def test_spill_from_the_gpu_does_not_ask_for_a_larger_heap(read):
    updates = {"gpuSpillToHostTime": "00:00:01.000", "gpuSpillToDiskTime": "00:00:01.000"}
    report = read(gpu_log(updates=updates, metrics=SPILLED))
    assert report.size.reasons == [] and "Spill     only from the GPU" in describe([report], None)
    assert (
        read(gpu_log(updates={"gpuSemaphoreWait": "00:00:01.000"}, metrics=SPILLED)).size.suggested.memory_mib == 12288
    )


@pytest.mark.parametrize(
    ("conf", "stage", "expected"),
    [
        ({}, {"reason": OUT_OF_MEMORY}, ONE_AT_A_TIME | {"spark.sql.files.maxPartitionBytes": "64m"}),
        (
            ONE_AT_A_TIME,
            {"reason": OUT_OF_MEMORY, "metrics": {"Shuffle Read Metrics": {"Total Records Read": 5}}},
            {"spark.rapids.sql.batchSizeBytes": "512m", "spark.sql.shuffle.partitions": "400"},
        ),
        (
            {"spark.rapids.memory.gpu.allocFraction": "0.1", "spark.sql.files.maxPartitionBytes": "10gb"},
            {"reason": OUT_OF_MEMORY},
            {"spark.rapids.memory.gpu.allocFraction": "1", "spark.sql.files.maxPartitionBytes": "512m"},
        ),
        (
            {"spark.executor.memoryOverhead": "7g"},
            {"reason": thrown("com.nvidia.spark.rapids.jni.CpuRetryOOM: CPU OutOfMemory")},
            {"spark.executor.memoryOverhead": "14g"},
        ),
        (
            {},
            {"updates": {"gpuRetryBlockTime": "00:00:20.000", "gpuMaxConcurrentGpuTasks": "6"}},
            ONE_AT_A_TIME | {CONCURRENT: "3"},
        ),
        (
            {"spark.executor.memoryOverhead": "7g", "spark.rapids.memory.host.spillStorageSize": "2048m"},
            {"updates": {"gpuSpillToDiskTime": "00:00:20.000"}},
            ONE_AT_A_TIME | {"spark.rapids.memory.host.spillStorageSize": "4g", "spark.executor.memoryOverhead": "9g"},
        ),
        ({CONCURRENT: "2"}, {"updates": {"gpuSemaphoreWait": "00:00:30.000"}}, {CONCURRENT: "3"}),
        (ONE_AT_A_TIME, {"updates": {"gpuSemaphoreWait": "00:00:30.000"}}, {}),
    ],
    ids=["scan", "shuffle", "small-pool", "host-memory", "retries", "disk", "waiting", "fixed-on-purpose"],
)
def test_the_advice_fits_the_trouble_and_passes_check(read, platform, conf, stage, expected):
    advice = read(gpu_log(conf, **stage)).size
    assert (advice.suggested.conf, bool(advice.reasons)) == (expected, bool(expected))
    result = follow(platform, advice, gpu=True)
    assert codes(result) == [] and expected.items() <= spec_of(result)["sparkConf"].items()


def test_a_saturated_gpu_needs_fewer_cores(read, platform):
    log = gpu_log({"spark.kubernetes.executor.request.cores": "3800m"}, updates={"gpuSemaphoreWait": "00:01:10.000"})
    assert follow(platform, read(log).size, gpu=True).executor.cpu_millicores == 1900


def test_a_local_run_gets_the_advice_too(read):
    log = Log(conf={"spark.plugins": PLUGIN}).executor("driver").stage([("driver", 0, 1)], reason=OUT_OF_MEMORY)
    report = read(log.end(1))
    assert (report.size, report.task_failures[0].cause) == (None, "out of GPU memory")
    assert f"Next run  --conf {CONCURRENT}=1 " in describe([report], None)


def test_only_a_job_that_meant_to_run_sql_on_the_gpu_is_told_that_it_did_not(read):
    def shown(**options):
        return describe([read(Log(**options).executor().query(1, 20_000, plan("Sort")).end(20_000))], None)

    assert "0% of SQL ran on the GPU" in shown(conf={"spark.plugins": PLUGIN}, gpu_share=0.25)
    assert "GPU" not in shown() and "try --engine" in shown()
    model = shown(gpu_share=1)
    assert "1 task at a time on each GPU" in model and "of SQL" not in model and "--engine" not in model


def test_executors_whose_gpu_is_taken_are_not_idle(read):
    report = read(eight_executors(gpu_share=1).stage([(str(number), 0, 100) for number in range(8)]).end(100))
    assert (report.idle_share, report.size.reasons) == (0, [])


@pytest.mark.parametrize(("share", "words"), [(0.25, "--memory 8g --tasks-per-gpu 2\n"), (1, "--gpu-memory 40g")])
def test_a_model_that_does_not_fit_gets_fewer_tasks_or_a_larger_gpu(read, share, words):
    shown = describe([read(Log(gpu_share=share).executor().stage(TASKS, reason=CUDA_OUT_OF_MEMORY).end(100))], None)
    assert words in shown and "spark.rapids" not in shown
