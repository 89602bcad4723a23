"""What makes a job start sooner, in real pods."""

import json
import re

import pytest

from sparkeks.base import names
from tests.e2e.steps import SCRIPTS, SMALL, eventually, result


def shared_classes(dev, *options):
    """How many of Spark's classes the driver and the executor took from the archive."""
    value = " ".join(["-Xlog:class+load:file=/tmp/classes.log", *options])
    flags = (f"--conf=spark.{role}.extraJavaOptions={value}" for role in ("driver", "executor"))
    return json.loads(result(dev.submit(SCRIPTS / "shared_classes.py", *SMALL, *flags)))


# The real operator's image has Spark 4.0.
@pytest.mark.runtimes("4.0")
def test_all_three_jvms_start_from_an_archive(dev):
    assert min(shared_classes(dev)) > 500
    listing = ("exec", "-n", "spark-operator", "deploy/spark-operator-controller", "--", "ls", "/tmp/class-archive")
    eventually(lambda: "classes.jsa" in dev.kubectl(*listing).stdout, 120)


def test_a_job_runs_when_the_jvm_refuses_the_archive(dev):
    assert shared_classes(dev, "-XX:-UseCompressedOops") == [0, 0]


def test_a_job_runs_on_the_warm_nodes_and_starts_no_other(dev):
    def warm_nodes():
        pods = dev.get("pods", "--field-selector=status.phase=Running", team=names.WARM_NAMESPACE)
        return {pod["spec"]["nodeName"] for pod in pods}

    files = {dev.project / f"nodepools/{pool}.yaml": nodes for pool, nodes in (("driver", 2), ("graviton-memory", 1))}
    before = {file: file.read_text() for file in files}
    dev.wait_until_no_node_has("karpenter.sh/nodepool")
    try:
        for file, nodes in files.items():
            file.write_text(f"{before[file]}warm: {nodes}\n")
        dev.up()
        eventually(lambda: len(warm_nodes()) == 3)
        log, pods = dev.run_job("examples/pi.yaml", "--memory", "4g")
        assert re.search("Pi is roughly 3.1", log)
        assert {pod["spec"]["nodeName"] for pod in pods["driver"] + pods["executor"]} <= warm_nodes()
        assert len(dev.get("nodes", "-l", "karpenter.sh/nodepool")) == 3
    finally:
        for file, text in before.items():
            file.write_text(text)
        dev.up()
    assert not warm_nodes()
