"""Pools with time slices and reservations: what they are refused for, and what they deploy."""

import json
from dataclasses import replace

import pytest
import yaml

from sparkeks.base import names
from sparkeks.model.aws import karpenter
from sparkeks.model.kubernetes.autoscalers import karpenter_values
from sparkeks.model.kubernetes.gpus import device_plugin_values
from sparkeks.model.pools import PoolSpec
from sparkeks.model.rules.reservations import from_ec2

ID = "cr-0123456789abcdef0"


def with_gpu_pool(stack, **changes):
    spec = PoolSpec.model_validate(stack.pool_specs["gpu"].model_dump(by_alias=True) | changes)
    changed = replace(stack, pool_specs={**stack.pool_specs, "gpu": spec})
    return changed, next(pool for pool in changed.pools if pool.name == "gpu")


def test_time_slices_reach_the_device_plugin_and_karpenter(stacks):
    stack, pool = with_gpu_pool(stacks["dev"], timeSlices=4)
    config = device_plugin_values(stack)["config"]
    own = yaml.safe_load(config["map"][pool.labels[names.PLUGIN_CONFIG_LABEL]])
    assert own["sharing"]["timeSlicing"]["resources"] == [{"name": names.GPU, "replicas": 4}]
    assert "sharing" not in yaml.safe_load(config["map"][config["default"]])
    counts = {int(overlay["capacity"][names.GPU]) for overlay in karpenter.node_overlays(pool).values()}
    assert counts == {4, 16, 32}
    assert karpenter_values(stack, "")["settings"]["featureGates"]["nodeOverlay"]


def test_a_reservation_reaches_the_node_class_and_the_node_pool(stacks):
    _, pool = with_gpu_pool(stacks["dev"], reservations=[ID])
    node_class = karpenter.node_class(
        pool,
        "latest",
        karpenter.NodeSite(subnet_ids=["subnet-1"], security_group_id="sg-1", instance_profile="nodes", tags={}),
    )
    assert node_class["capacityReservationSelectorTerms"] == [{"id": ID}]
    requirements = {
        each["key"]: each["values"] for each in karpenter.node_pool(pool)["template"]["spec"]["requirements"]
    }
    assert set(requirements["karpenter.sh/capacity-type"]) == {"reserved", "spot", "on-demand"}


@pytest.mark.parametrize(
    ("stack", "pool", "added", "said"),
    [
        ("dev", "gpu", "timeSlices: 1", "timeSlices"),
        ("dev", "driver", "timeSlices: 4", "only whole GPUs can be time-sliced"),
        ("dev", "gpu", "reservations: [i-0123]", "not a capacity reservation ID"),
        ("dev", "gpu", f"reservations: [{ID}, {ID}]", "listed twice"),
        ("dev", "gpu", f"reservations: [{{id: {ID}, instanceType: p5.48xlarge}}]", "add p5 to `families`"),
        ("dev", "gpu", f"reservations: [{{id: {ID}, ends: soon}}]", "`soon` is not a time"),
        ("autoscaler", "gpu", f"reservations: {ID}", "only Karpenter"),
    ],
)
def test_a_mistake_is_named(cli, project, stack, pool, added, said):
    with (project / f"nodepools/{pool}.yaml").open("a") as file:
        file.write(f"{added}\n")
    done = cli("check", "examples/pi.yaml", "-s", stack, cwd=project)
    assert done.returncode and said in done.stdout + done.stderr


def test_a_reservation_that_has_ended_stops_nothing(cli, project):
    with (project / "nodepools/gpu.yaml").open("a") as file:
        file.write(f"reservations: [{{id: {ID}, ends: 2025-01-05T11:30:00Z}}]\n")
    done = cli("plan", "-s", "dev", "--json", cwd=project)
    assert done.returncode == 0
    assert "ended on 2025-01-05 at 11:30 UTC" in json.dumps(json.loads(done.stdout))


def test_a_block_that_has_not_begun_has_its_count_in_a_tag():
    tag = {"Key": "aws:ec2capacityreservation:incrementalRequestedQuantity", "Value": "2"}
    item = {"CapacityReservationId": ID, "InstanceType": "p5.48xlarge", "AvailabilityZone": "us-west-2a"}
    block = item | {"TotalInstanceCount": 0, "State": "scheduled", "ReservationType": "capacity-block", "Tags": [tag]}
    assert (from_ec2(block).count, from_ec2(block).is_block) == (2, True)
    assert from_ec2(block | {"State": "expired"}).count == 0
