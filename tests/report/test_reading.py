import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import struct
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import boto3
import cramjam
import pytest
import zstandard
from moto import mock_aws

from sparkeks.base.findings import UserError
from sparkeks.cluster.connect import Connection
from sparkeks.cluster.kubeconfig import Context
from sparkeks.report.aggregate import read_run
from sparkeks.report.logs.locate import report_of as report_by_name
from sparkeks.report.logs.source import EventLog, File
from tests.report.support import Log, busy_log, plan, report_of

FOLDER = "teams/spark-team-a/event-logs"
OLD, NEW = f"spark-{'a' * 32}", f"spark-{'b' * 32}"


def figures(location):
    return replace(report_of(location), event_log="")


@pytest.fixture
def plain(tmp_path):
    return busy_log().write(tmp_path / "plain")


@pytest.fixture
def rolled(tmp_path):
    folder = tmp_path / "logs" / "eventlog_v2_spark-1"
    folder.mkdir(parents=True)
    for name, data in busy_log().rolled().items():
        (folder.parent / name).write_bytes(data)
    (folder / ".events_1_spark-1.zstd.crc").write_bytes(b"crc")
    return folder


@pytest.fixture
def bucket():
    with mock_aws():
        yield boto3.resource("s3", region_name="us-east-1").create_bucket(Bucket="bucket")


def test_every_form_of_a_log_gives_the_same_figures(plain, rolled, tmp_path):
    data = plain.read_bytes()
    spaced = "\r\n".join(json.dumps(event, sort_keys=True) for event in busy_log().events).encode()
    forms = [rolled, rolled.parent, f"file://{plain}", shutil.make_archive(tmp_path / "all", "zip", rolled.parent)]
    saved = {"a.gz": gzip.compress(data), "b.inprogress": zstandard.compress(data), "c": spaced}
    for name, content in (saved | {"with-bom": b"\xef\xbb\xbf" + data}).items():
        (tmp_path / name).write_bytes(content)
        forms.append(tmp_path / name)
    assert (figures(plain).tasks, figures(plain).notes) == (30, [])
    for form in forms:
        assert figures(form) == figures(plain), form


@pytest.mark.parametrize("pack", [bytes, zstandard.compress, gzip.compress])
def test_a_log_cut_anywhere_gives_what_came_before(tmp_path, pack):
    parts = [pack(line) for line in busy_log().lines()]
    rng = random.Random(1)
    for whole in rng.sample(range(4, len(parts) - 1), 15):
        (tmp_path / "cut").write_bytes(b"".join(parts[:whole]) + parts[whole][: rng.randrange(len(parts[whole]) // 2)])
        report = report_of(tmp_path / "cut")
        assert report.tasks == sum(event["Event"].endswith("TaskEnd") for event in busy_log().events[:whole])
        assert not report.finished and "no end event" in report.notes[-1] and "damaged line" not in str(report.notes)


def test_damage_is_named_and_the_rest_is_read(rolled):
    (rolled / "events_4_spark-1.zstd").unlink()
    (rolled / "events_6_spark-1.zstd").write_bytes(b"\x28\xb5\x2f\xfd" + b"\xff" * 40)
    (rolled / "events_8_spark-1.zstd").write_bytes(b'{"Event":"SparkListenerTaskEnd","Stage ID":"x"}\n')
    report = report_of(rolled)
    assert report.finished and 15 < report.tasks < 30
    assert [note[:30] for note in report.notes] == [
        "1 of this rolled log's 12 file",
        "events_6_spark-1.zstd is damag",
        "1 damaged line is left out",
    ]


def test_a_compacted_file_replaces_those_before_it(rolled):
    (rolled / "events_6_spark-1.zstd.compact").write_bytes(b"".join(Log().executor().lines()))
    report = report_of(rolled)
    assert report.tasks == 16 and "compacted" in report.notes[0]


@pytest.mark.parametrize("seed", range(4))
def test_random_damage_never_escapes_as_an_exception(plain, seed):
    rng, data = random.Random(seed), plain.read_bytes()
    for magic in (b"", b"LZ4Block", b"\x82SNAPPY\x00", b"ZV\x01", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"):
        damaged = bytearray(data)
        for _ in range(40):
            damaged[rng.randrange(len(data))] = rng.choice(b'0123456789-"{}\xff\n')
        plain.write_bytes(magic + damaged)
        try:
            assert report_of(plain).tasks <= 30
        except UserError as error:
            assert str(plain) in str(error)


def test_what_is_not_one_log_is_refused_by_name(tmp_path, rolled):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("INFO SparkContext: Running Spark\n" * 500)
    (tmp_path / "two").write_bytes(b"".join(Log().lines() + Log(app_id="spark-2").lines()))
    shutil.copytree(rolled, rolled.with_name("eventlog_v2_spark-2"))
    cases = {
        "absent": "No such file",
        "empty": "no event log",
        "text": "not a Spark event log",
        "two": "several runs",
        "logs": "holds 2 files or logs",
    }
    for name, message in cases.items():
        with pytest.raises(UserError, match=message):
            report_of(tmp_path / name)


def lz4_block(data):
    packed = bytes(cramjam.lz4.compress_block(data, store_size=False))
    return struct.pack("<8sBIII", b"LZ4Block", 0x20, len(packed), len(data), 0) + packed


def snappy_block(data):
    packed = bytes(cramjam.snappy.compress_raw(data))
    return b"\x82SNAPPY\x00" + bytes(8) + len(packed).to_bytes(4) + packed


def lzf_block(data):
    return b"ZV\x00" + len(data).to_bytes(2) + data


class Endless(io.RawIOBase):
    """Repeats one compressed block. A reader that has not stopped after 300 of them fails the test."""

    def __init__(self, block, start=b""):
        self.block, self.left, self.pending = block, 300, start

    def read(self, size):
        if not self.pending:
            assert self.left, "the reader did not stop"
            self.left, self.pending = self.left - 1, self.block
        data, self.pending = self.pending[:size], self.pending[size:]
        return data


@pytest.mark.parametrize(
    "pack", [bytes, zstandard.compress, gzip.compress, bz2.compress, lzma.compress, lz4_block, snappy_block, lzf_block]
)
@pytest.mark.parametrize("unit", [b"\0", b"\n", b"text ", b"text\n", b"{", b'{"a":1}\n', b'{"Event":"click"}\n'])
def test_endless_content_that_is_no_log_is_refused_early(pack, unit):
    block = pack(unit * (60_000 // len(unit)))
    # zstd reads ahead by 128 KiB of compressed input.
    source = Endless(block * (1000 if pack is zstandard.compress else 1))
    with pytest.raises(UserError, match=r"bomb is not a Spark event log: .* Spark event"):
        read_run(EventLog("bomb", [File("bomb", 0, lambda: source)]))


def test_a_log_that_goes_on_with_endless_zeros_gives_what_came_before():
    source = Endless(bytes(60_000), start=b"".join(busy_log().lines()))
    run = read_run(EventLog("log", [File("log", 0, lambda: source)]))
    assert run.counts["tasks"] == 30 and "has no Spark event" in run.notes[0]


def test_one_very_long_event_is_not_mistaken_for_other_content(tmp_path):
    report = report_of(Log().executor().query(1, 1, plan("Sort"), text="x" * 5_000_000).end(1).write(tmp_path / "log"))
    assert (report.gpu_share, report.notes) == (0, [])


def test_a_zip_that_cannot_be_streamed_is_refused(plain, tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.write(plain, "log")
    with pytest.raises(UserError, match="other than deflate"):
        report_of(tmp_path / "log.zip")


@pytest.fixture
def databricks(tmp_path):
    """A cluster's folder as Databricks delivers it. The files' dates are in the opposite order of their content."""
    folder = tmp_path / "0615-cluster" / "eventlog" / "0615-cluster_10_0_0_1" / "8880912756278443690"
    folder.mkdir(parents=True)
    names = [
        "eventlog-2026-09-30--23-00.gz",
        "eventlog-2026-10-01--00-00.gz",
        "eventlog-2026-10-01--09-10.gz",
        "eventlog",
    ]
    lines = busy_log().lines()[1:]
    for number, name in reversed(list(enumerate(names))):
        head = {"Event": "DBCEventLoggingListenerMetadata", "Spark Version": "4.0.4", "Rollover Number": number}
        data = b"".join([json.dumps(head).encode() + b"\n", *lines[number * 22 : (number + 1) * 22]])
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder


def test_databricks_files_are_read_oldest_first_from_any_folder_above(databricks, plain, bucket, tmp_path):
    packed = databricks / "eventlog-2026-10-01--00-00.gz"
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    for file in databricks.iterdir():
        bucket.put_object(Key=f"cluster/eventlog/driver/1/{file.name}", Body=file.read_bytes())
    zipped = shutil.make_archive(tmp_path / "all", "zip", databricks.parent)
    for form in (databricks, *databricks.parents[:3], zipped, "s3://bucket/cluster"):
        assert figures(form) == figures(plain), form


def test_a_part_of_a_databricks_log_is_not_taken_for_all_of_it(databricks):
    assert "name its folder" in report_of(databricks / "eventlog").notes[-1]
    (databricks / "eventlog-2026-10-01--00-00.gz").unlink()
    assert report_of(databricks).notes[0].startswith("1 of this rolled log's 4 files")


def test_a_databricks_log_gets_advice_without_its_end_event(databricks):
    current = databricks / "eventlog"
    current.write_bytes(b"".join(current.read_bytes().splitlines(keepends=True)[:-1]))
    report = report_of(databricks)
    assert (report.finished, report.size.conclusive) == (False, True) and "usual on Databricks" in report.notes[0]


def test_s3_is_read_like_a_disk(bucket, plain):
    for name, data in (busy_log().rolled() | Log().rolled("spark-10") | {"spark-2": plain.read_bytes()}).items():
        bucket.put_object(Key=f"logs/{name}", Body=data)
    for address in (
        "s3://bucket/logs/eventlog_v2_spark-1",
        "s3a://bucket/logs/eventlog_v2_spark-1/",
        "s3://bucket/logs/spark-2",
    ):
        assert figures(address) == figures(plain)
    for address, message in {"s3://bucket/logs/spark": "no event log", "s3://absent/logs": "NoSuchBucket"}.items():
        with pytest.raises(UserError, match=message):
            report_of(address)


@pytest.fixture
def connect(bucket, stacks):
    """A cluster that holds one job of that status, or none, and a bucket with two runs."""
    for app_id, name in ((OLD, "etl"), (NEW, "deleted")):
        conf = {"spark.kubernetes.driver.label.sparkoperator.k8s.io/app-name": name}
        for key, data in busy_log(name="renamed", app_id=app_id, conf=conf).rolled(app_id).items():
            bucket.put_object(Key=f"{FOLDER}/{key}", Body=data)

    def connect(status=None):
        job = status and {"metadata": {"name": "etl", "namespace": "spark-team-a"}, "spec": {}, "status": status}
        platform = stacks["dev"].offline_platform().model_copy(update={"bucket": "bucket"})
        connection = Connection(platform, Context("test", {"server": "unused"}, {}))
        connection.kube = SimpleNamespace(get=lambda *_: job, list=lambda *_, **__: iter(()))
        return connection

    return connect


def test_a_run_is_found_by_its_job_its_id_or_its_name_once_deleted(connect):
    assert report_by_name(connect({"sparkApplicationId": OLD}), "etl").app_id == OLD
    assert report_by_name(connect(), NEW).app_id == NEW
    assert report_by_name(connect(), "deleted").app_id == NEW


def test_a_job_without_a_log_is_not_mistaken_for_an_earlier_run(connect):
    with pytest.raises(UserError, match=r"etl \(RUNNING\) has no event log"):
        report_by_name(connect({"sparkApplicationId": "spark-3", "applicationState": {"state": "RUNNING"}}), "etl")
    with pytest.raises(UserError, match="has not started"):
        report_by_name(connect({"applicationState": {"state": "SUBMITTED"}}), "etl")
    with pytest.raises(UserError, match="there is no job"):
        report_by_name(connect(), "never")
