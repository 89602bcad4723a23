"""`doctor` on failures provoked in real pods. test_gpus.py has one more: a quota in use."""

import json

import pytest
import yaml

from sparkeks.base import names
from tests.e2e.steps import TEAM, eventually, job

START = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
STOCK = {
    "image": "docker.io/apache/spark:4.0.4",
    "mainApplicationFile": "local:///opt/spark/examples/src/main/python/pi.py",
}


def findings(dev, name):
    return json.loads(dev.sparkeks("doctor", name, "--json", check=False).stdout)["findings"]


def codes(dev, name):
    return [finding["code"] for finding in findings(dev, name)]


def script(folder, text):
    (folder / "job.py").write_text(text)
    return folder / "job.py"


def test_an_image_that_does_not_exist(dev):
    image = dev.outputs["platform"]["images"]["cpu"].rpartition(":")[0] + ":mistyped"
    dev.submit(job("no-image", image=image), "--detach")
    eventually(lambda: "image-pull" in codes(dev, "no-image"))


def test_a_pool_at_its_limit(dev):
    def limit(cpu):
        dev.kubectl("patch", "nodepool", "intel-memory", "--type=merge", "-p", json.dumps({"spec": {"limits": cpu}}))

    dev.wait_until_no_node_has(f"{names.POOL_LABEL}=intel-memory")
    limits = dev.get("nodepool", "intel-memory")["spec"]["limits"]
    limit({"cpu": "1"})
    try:
        dev.submit(job("limited", executor={"nodeSelector": {names.POOL_LABEL: "intel-memory"}}), "--detach")
        eventually(lambda: "pool-limit" in codes(dev, "limited"))
    finally:
        limit(limits)


@pytest.mark.runtimes("4.0")
def test_an_image_without_the_s3_jars(dev):
    manifest = yaml.safe_load(dev.render(job("no-jars", **STOCK)))
    manifest["spec"]["mainApplicationFile"] = f"{dev.new_folder()}/job.py"
    dev.apply(manifest)
    eventually(lambda: dev.state("no-jars") == "FAILED")
    assert codes(dev, "no-jars")[0] == "s3-jars-missing"


@pytest.mark.runtimes("4.0")
def test_an_image_that_was_changed_after_rendering(dev):
    manifest = yaml.safe_load(dev.render(job("changed")))
    manifest["spec"] |= STOCK
    dev.apply(manifest)
    eventually(lambda: dev.state("changed") == "FAILED")
    assert codes(dev, "changed")[0] == "image-mismatch"


def test_a_service_account_without_a_role(dev):
    manifest = yaml.safe_load(dev.render(job("no-role")))
    manifest["spec"]["driver"]["serviceAccount"] = "default"
    dev.apply(manifest)
    eventually(lambda: dev.state("no-role") == "FAILED")
    assert codes(dev, "no-role")[0] in ("s3-credentials", "service-account")


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("python-module-missing", "import not_installed\n"),
        ("heap-full", f"{START}spark._jvm.java.nio.ByteBuffer.allocate(2_000_000_000)\n"),
        ("disk-full", "with open('/dev/full', 'w') as file:\n    file.write('x')\n"),
    ],
)
def test_submit_names_the_cause_of_a_failure(dev, tmp_path, code, text):
    done = dev.submit(job(code, script(tmp_path, text)), check=False)
    first = findings(dev, code)[0]
    assert (done.returncode, first["code"]) == (1, code)
    assert first["fix"] in done.stderr


def test_an_exception_in_the_jobs_own_code_is_quoted(dev, tmp_path):
    assert dev.submit(job("own-bug", script(tmp_path, "raise KeyError('customer')\n")), check=False).returncode == 1
    (finding,) = findings(dev, "own-bug")
    assert finding["code"] == "code-error" and "KeyError: 'customer'" in finding["message"]


def test_a_deleted_event_log_folder_and_the_suggested_fix(dev):
    folder = {"Bucket": dev.outputs["bucketName"], "Prefix": f"{names.team_prefix(TEAM)}/{names.EVENT_LOG_FOLDER}/"}
    s3 = dev.aws.client("s3")
    for key in list(s3.get_paginator("list_objects_v2").paginate(**folder).search("Contents[].Key")):
        s3.delete_object(Bucket=folder["Bucket"], Key=key)
    try:
        assert dev.submit(job("no-folder"), check=False).returncode
        fixes = {each["code"]: each["fix"] for each in findings(dev, "no-folder")}
        assert "pulumi up --refresh" in fixes["event-log-folder"]
    finally:
        dev.pulumi("up", "--refresh", "--yes", "--non-interactive")
    dev.run_pi()
