"""`report` on the log of a real Spark cluster, against Spark's own history server."""

import io
import json
import random
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from sparkeks.model import image
from sparkeks.model.catalogue import load_catalogue
from sparkeks.report.logs.source import read_lines


@pytest.fixture(scope="module")
def folder(tmp_path_factory, spark_submit):
    folder = tmp_path_factory.mktemp("eventful")
    (folder / "logs").mkdir()
    (folder / "product_name").write_text("r6gd.4xlarge\n")
    (folder / "board_asset_tag").write_text("i-0123456789abcdef0\n")
    rng = random.Random(1)
    lines = [f'{{"n":{n},"v":"{rng.choice("abc") * rng.randrange(300)}"}}'.encode() for n in range(2000)]
    (folder / "sample").write_bytes(b"\n".join([*lines, rng.randbytes(140_000).replace(b"\n", b" "), b"end"]))
    result = spark_submit(
        Path(__file__).with_name("eventful_job.py"),
        folder / "marker",
        folder / "sample",
        master="local-cluster[2,1,1024]",
        conf={
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": folder / "logs",
            "spark.eventLog.rolling.enabled": "true",
            "spark.shuffle.spill.numElementsForceSpillThreshold": 1000,
            "spark.sql.shuffle.partitions": 2,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
        },
        env={"BASH_ENV": str(image.files()[image.NODE_SCRIPT]), "SPARKEKS_DMI_DIR": str(folder)},
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return folder


@pytest.fixture(scope="module")
def report(folder, cli):
    return json.loads(cli("report", "--json", "--event-log", folder / "logs").stdout)


@pytest.fixture(scope="module")
def history(folder, report, spark_home, spark_env):
    """Reads a path of the history server's API for the run."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"-Dspark.history.fs.logDirectory={folder / 'logs'} -Dspark.history.ui.port={port}"
    command = [spark_home / "bin" / "spark-class", "org.apache.spark.deploy.history.HistoryServer"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path):
        with opener.open(f"http://127.0.0.1:{port}/api/v1/applications/{report['app_id']}{path}") as response:
            return response.read()

    with (
        (folder / "history.log").open("w") as log,
        subprocess.Popen(command, env=spark_env | {"SPARK_HISTORY_OPTS": options}, stdout=log, stderr=log) as server,
    ):
        try:
            for _ in range(200):
                try:
                    get("")
                    break
                except OSError:
                    assert server.poll() is None, (folder / "history.log").read_text()[-3000:]
                    time.sleep(2)
            yield get
        finally:
            server.terminate()


def test_counts_agree_with_the_history_server(report, history):
    stages = [stage for stage in json.loads(history("/stages")) if stage["status"] != "SKIPPED"]
    executors = [executor for executor in json.loads(history("/allexecutors")) if executor["id"] != "driver"]

    def total(*keys):
        return sum(stage[key] for stage in stages for key in keys)

    expected = {
        "duration_s": json.loads(history(""))["attempts"][0]["duration"] / 1000,
        "jobs": len(json.loads(history("/jobs"))),
        "stages": len(stages),
        "tasks": total("numCompleteTasks", "numFailedTasks", "numKilledTasks"),
        "failed_tasks": total("numFailedTasks"),
        "shuffle_bytes": total("shuffleWriteBytes"),
        "spill_disk_bytes": total("diskBytesSpilled"),
        "spill_memory_bytes": total("memoryBytesSpilled"),
        "executors": len(executors),
    }
    assert {key: report[key] for key in expected} == expected
    assert all(expected.values())
    assert {lost["id"] for lost in report["lost_executors"]} == {e["id"] for e in executors if not e["isActive"]}


def test_skew_agrees_with_the_history_server(report, history):
    stage = next(stage for stage in report["skewed_stages"] if stage["name"] == "skew")
    median, slowest = json.loads(history(f"/stages/{stage['id']}/0/taskSummary?quantiles=0.5,1"))["executorRunTime"]
    assert stage["slowest_task_s"] == slowest / 1000
    assert stage["median_task_s"] == pytest.approx(median / 1000, rel=0.01)


def test_the_history_servers_download_gives_the_same_report(report, history, folder, cli):
    (folder / "download.zip").write_bytes(history("/logs"))
    again = json.loads(cli("report", "--json", "--event-log", folder / "download.zip").stdout)
    assert again | {"event_log": ""} == report | {"event_log": ""}


def test_driver_and_executors_note_their_node(report):
    assert [(use["instance_type"], use["count"]) for use in report["nodes"]] == [("r6gd.4xlarge", 1)]
    price = load_catalogue().types["r6gd.4xlarge"].usd_per_hour
    assert report["usd"] == pytest.approx(price * report["duration_s"] / 3600, abs=1e-6)


def test_a_full_heap_asks_for_more_memory(report):
    assert [lost["cause"] for lost in report["lost_executors"]] == ["out of heap"]
    assert report["size"]["suggested"]["memory_mib"] == 2048


@pytest.mark.parametrize("codec", ["lz4", "lzf", "snappy", "zstd"])
def test_each_of_sparks_codecs_is_read_whole_and_cut(folder, codec):
    sample, packed = (folder / "sample").read_bytes(), (folder / f"sample.{codec}").read_bytes()
    assert b"\n".join(read_lines(io.BytesIO(packed))) == sample
    for length in random.Random(2).sample(range(len(packed) // 3, len(packed) - 50), 10):
        start = b"\n".join(read_lines(io.BytesIO(packed[:length])))
        assert start and sample.startswith(start)
