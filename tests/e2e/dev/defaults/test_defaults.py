"""Ordinary jobs that a default could harm, in real pods."""

import json
import zipfile

import pytest
import requests

from tests.e2e.steps import SCRIPTS, SMALL, TEAM, WAIT, eventually, job, result


def script(dev, name, text):
    (dev.project / name).write_text(f"import json, sys\nfrom pyspark.sql import SparkSession\n{text}")
    return dev.project / name


def test_a_saved_table_reads_back_on_every_run_and_without_our_plugin(dev):
    # A job that uses Glue always gets the plugin.
    without_plugin = ("--conf", "spark.sql.catalogImplementation=in-memory", "--conf", "spark.plugins.defaultList=")
    for flags in ((), (), without_plugin):
        assert result(dev.submit(SCRIPTS / "save_as_table.py", *SMALL, *flags)) == "3"


def test_a_join_that_stock_spark_completes(dev):
    done = dev.submit(SCRIPTS / "wide_dimension_join.py", "--executors", 1, "--cores", 2, "--memory", "2600m")
    assert int(result(done)) > 2 * 10**9


@pytest.mark.parametrize("scheme", ["s3a", "s3"])
def test_each_write_gets_a_committer_that_can_do_it(dev, scheme):
    found = json.loads(result(dev.submit(SCRIPTS / "writes.py", *SMALL, "--", dev.new_folder(scheme))))
    assert found == {"parquet": [4, True], "csv": [4, True], "option": [4, False], "sql": [4, False], "stream": 4}


def test_an_append_leaves_another_jobs_open_uploads_alone(dev):
    folder, bucket = dev.new_folder(), dev.outputs["bucketName"]
    dev.submit(SCRIPTS / "append_slowly.py", *SMALL, "--name", "slow", "--detach", "--", folder, "wait")
    prefix = folder.partition(f"{bucket}/")[2]
    eventually(lambda: dev.aws.client("s3").list_multipart_uploads(Bucket=bucket, Prefix=prefix).get("Uploads"))
    assert result(dev.submit(SCRIPTS / "append_slowly.py", *SMALL, "--", folder)) == "2"
    (executor,) = dev.get("pods", "-l", "spark-role=executor,sparkoperator.k8s.io/app-name=slow")
    dev.kubectl("exec", "-n", TEAM, executor["metadata"]["name"], "--", "touch", "/tmp/go")
    assert result(dev.sparkeks("logs", "slow", "--follow")) == "4"


def test_output_to_a_pods_own_disk_fails_and_says_why(dev):
    lossy = script(dev, "lossy.py", "SparkSession.builder.getOrCreate().range(3).write.parquet(sys.argv[1])")
    done = dev.submit(lossy, *SMALL, "--", "/tmp/out", check=False)
    assert (done.returncode, "error: the job writes to a local path" in done.stderr) == (1, True)


def test_every_kind_of_writer_is_stopped_on_a_pods_own_disk(dev):
    found = json.loads(result(dev.submit(SCRIPTS / "local_writers.py", *SMALL)))
    assert found == dict.fromkeys(("rdd", "csv", "delta", "iceberg"), True)


# These pass through the operator's own spark-submit, and the real operator has Spark 4.0.
@pytest.mark.runtimes("4.0")
def test_arguments_and_modules_arrive_as_they_were_given(dev):
    typed = ["pa$$word", "$(HOSTNAME)", "$(SPARK_USER)$$$", "", "two words", "'a' \"b\"", "\\n\n", "--conf", "é;`x`*"]
    for name in ("a", "b", "c", "d"):
        (dev.project / f"{name}.py").write_text(f"NAME = '{name}'")
    with zipfile.ZipFile(dev.project / "e.whl", "w") as wheel:
        wheel.writestr("e.py", "NAME = 'e'")
    folder, bucket = dev.new_folder("s3"), dev.outputs["bucketName"]
    for name in ("d.py", "e.whl"):
        dev.aws.client("s3").upload_file(dev.project / name, bucket, f"{folder.partition(f'{bucket}/')[2]}/{name}")
    code = """
names = lambda _: "".join(__import__(module).NAME for module in ("a", "b", "x", "y", "e"))
on_executor = SparkSession.builder.getOrCreate().sparkContext.parallelize([0], 1).map(names).first()
print("RESULT", json.dumps([sys.argv[1:], names(0), on_executor]))
"""
    modules = ["a.py,b.py", "c.py#x.py", f"{folder}/d.py#y.py", f"{folder}/e.whl"]
    done = dev.submit(job("typed", script(dev, "typed.py", code), deps={"pyFiles": modules}), "--", *typed)
    assert json.loads(result(done)) == [typed, "abcde", "abcde"]


def test_a_running_job_and_a_killed_driver_leave_an_event_log(dev):
    def report():
        done = dev.sparkeks("report", "early", "--json", check=False)
        return not done.returncode and (found := json.loads(done.stdout))["tasks"] and found

    dev.submit(job("early", WAIT), "--detach")
    running = eventually(report)
    assert (dev.state("early"), running["finished"], running["tasks"]) == ("RUNNING", False, 1)
    dev.kill_driver("early")
    eventually(lambda: dev.state("early") == "FAILED")
    assert report()["tasks"] == 1
    with dev.ui("history") as address:
        api = f"{address}/api/v1/applications/{running['app_id']}/jobs"
        eventually(
            lambda: (reply := requests.get(api)).ok and [each["status"] for each in reply.json()] == ["SUCCEEDED"]
        )
