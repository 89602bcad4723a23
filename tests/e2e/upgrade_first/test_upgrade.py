"""A stack that the first release deployed, upgraded to this working tree."""

import json
from types import SimpleNamespace

import pytest

from tests.e2e.releases import deployed_by, use_working_tree
from tests.e2e.steps import TEAM, eventually
from tests.release.surface import LASTING

ORDERS = """
import sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
if sys.argv[1] == "write":
    spark.range(1000).write.parquet(sys.argv[2])
print("RESULT", spark.read.parquet(sys.argv[2]).groupBy().sum("id").first()[0])
"""


def orders(dev, action):
    (dev.project / "orders.py").write_text(ORDERS)
    flags = ("--name", action, "--executors", 1, "--cores", 1, "--memory", "1g")
    return dev.submit("orders.py", *flags, "--", action, "${sparkeks.data}/orders").stdout


def lasting_ids(dev):
    resources = json.loads(dev.pulumi("stack", "export").stdout)["deployment"]["resources"]
    kinds = (*LASTING, "kubernetes:core/v1:Namespace")
    return {each["urn"]: (each["id"], each["created"]) for each in resources if each["type"] in kinds}


@pytest.fixture(scope="module")
def upgraded():
    with deployed_by("a0715fa", "upgrade-first", "4.0") as dev:
        assert "RESULT 499500" in orders(dev, "write")
        before = SimpleNamespace(ids=lasting_ids(dev), outputs=dev.outputs, rendered=dev.render("examples/pi.yaml"))
        use_working_tree(dev)
        before.refused = dev.submit("examples/pi.yaml", check=False)
        before.listed = dev.sparkeks("jobs", "--json").stdout
        dev.up()
        yield dev, before


def test_the_new_tools_list_jobs_but_submit_none_before_the_stack_is_upgraded(upgraded):
    _, before = upgraded
    assert before.refused.returncode == 1 and "pulumi up" in before.refused.stderr
    assert [job["job"] for job in json.loads(before.listed)["jobs"]] == ["write"]


def test_the_upgrade_builds_a_new_image_and_replaces_nothing_that_lasts(upgraded):
    dev, before = upgraded
    assert dev.outputs["platform"]["images"]["cpu"] != before.outputs["platform"]["images"]["cpu"]
    assert len(before.ids) > 20
    assert before.ids.items() <= lasting_ids(dev).items()
    dev.up_changes_nothing()


def test_the_data_and_the_history_read_back(upgraded):
    dev, _ = upgraded
    assert "RESULT 499500" in orders(dev, "read")
    assert json.loads(dev.sparkeks("report", "write", "--json").stdout)["finished"]


def test_a_manifest_that_the_release_rendered_still_runs(upgraded):
    dev, before = upgraded
    dev.apply(before.rendered)
    eventually(lambda: dev.state("pi") in ("COMPLETED", "FAILED"), 600)
    assert "Pi is roughly 3.1" in dev.kubectl("logs", "pi-driver", "-n", TEAM).stdout
