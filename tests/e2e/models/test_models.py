"""Inference and training in real pods on pretend GPUs, where CUDA finds none and the examples use the CPU."""

import json
import os
import re
import subprocess
from pathlib import Path

from sparkeks.base import names
from tests.e2e import examples
from tests.e2e.models.conftest import image_python, reserve
from tests.e2e.steps import TEAM, job

ROLL_CALL = "examples/code/roll_call.py"


def directly(stack, model, folder):
    """With the image's own Python and packages."""
    python, packages = image_python()
    env = os.environ | {"PYTHONPATH": f"{packages}:{stack.project / 'examples/code'}"}
    command = [python, Path(__file__).with_name("direct.py"), model, folder]
    return json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)


def test_inference_gives_the_predictions_of_the_model_itself(stack, tmp_path):
    stack.wait_until_no_node_has("karpenter.sh/nodepool")
    log, pods = examples.run_as_checked(stack, "examples/gpu-inference.yaml")
    assert "Scored 100000 rows on the CPU, since CUDA found no GPU" in log
    compared = directly(stack, "inference", stack.download("gpu-inference", tmp_path))
    assert (compared["rows"], compared["different"]) == (100_000, 0) and compared["classes"] > 1

    for pod in pods["executor"]:
        assert pod["spec"]["containers"][0]["image"] == stack.outputs["platform"]["images"]["gpu"]
        assert any(volume.get("emptyDir", {}).get("medium") == "Memory" for volume in pod["spec"]["volumes"])
    # `up` looked up the reservation's zone, and the job went there.
    assert {pod["node"][names.ZONE_LABEL] for pod in pods["driver"] + pods["executor"]} == {"us-west-2b"}
    assert {pod["node"].get(names.RESERVATION_LABEL) for pod in pods["executor"]} == {stack.reservation, None}


def test_xgboost_trains_on_two_executors_and_its_model_gives_the_same_predictions(stack, tmp_path):
    log, _ = examples.run_as_checked(stack, "examples/gpu-xgboost.yaml")
    accuracy = re.search(r"Trained with 2 workers on the CPU, since CUDA found no GPU; .*: (\S+)", log)[1]
    assert float(accuracy) > 0.9
    compared = directly(stack, "xgboost", stack.download("gpu-xgboost", tmp_path))
    assert compared == {"rows": 20_000, "classes": 2, "different": 0}


def test_three_executors_share_one_gpu_in_time_slices(stack):
    log, pods = stack.run_job(ROLL_CALL, "--shared-gpu", "--executors", 3)
    assert len(set(re.findall(r"^executor (\d): \w+, GPU address 0", log, re.MULTILINE))) == 3
    (node,) = {(pod["spec"]["nodeName"], pod["node"][names.CLASS_LABEL]) for pod in pods["executor"]}
    assert node[1] == names.SHARED_GPU_CLASS
    assert stack.get("node", node[0])["status"]["allocatable"][names.GPU] == "4"


def test_a_job_that_asks_for_a_gpu_gets_no_time_slice(stack):
    stack.run_on_a_gpu()


def test_a_placeholder_starts_on_a_gpu_node(stack):
    stack.start_a_gpu_placeholder()


def test_rapids_without_its_jar_is_diagnosed(stack):
    done = stack.submit(job("no-jar"), "--gpu", "--team", TEAM, check=False)
    assert done.returncode == 1
    assert "its image has no RAPIDS jar" in done.stderr


def test_preflight_finds_a_cancelled_reservation(stack):
    cancelled, pool = reserve(stack), stack.project / "nodepools/gpu.yaml"
    stack.aws.client("ec2").cancel_capacity_reservation(CapacityReservationId=cancelled)
    before = pool.read_text()
    pool.write_text(before.replace(stack.reservation, cancelled))
    try:
        assert f"{cancelled} has ended" in stack.sparkeks("preflight", check=False).stdout
    finally:
        pool.write_text(before)
