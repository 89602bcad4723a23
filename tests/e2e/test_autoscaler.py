"""One life of the stack with managed node groups, and the same job files as under Karpenter. Tests run in order."""

import pytest

from sparkeks.base import names
from tests.e2e import examples
from tests.e2e.sandboxes import deployment

pytestmark = pytest.mark.e2e_full


@pytest.fixture(scope="module")
def stack():
    with deployment("autoscaler", "autoscaler") as made:
        made.up()
        yield made


def group_sizes(stack):
    eks, cluster = stack.aws.client("eks"), {"clusterName": stack.stack.cluster_name}
    groups = eks.list_nodegroups(**cluster)["nodegroups"]
    return {
        name: eks.describe_nodegroup(**cluster, nodegroupName=name)["nodegroup"]["scalingConfig"] for name in groups
    }


def test_pi_scales_groups_from_zero(stack):
    empty = {name for name, size in group_sizes(stack).items() if not size["desiredSize"]}
    pods = stack.run_pi()
    assert {pod["node"]["eks.amazonaws.com/nodegroup"] for pod in pods["driver"] + pods["executor"]} <= empty
    assert pods["driver"][0]["node"]["eks.amazonaws.com/capacityType"] == "ON_DEMAND"
    assert {pod["node"]["eks.amazonaws.com/capacityType"] for pod in pods["executor"]} == {"SPOT"}


def test_a_second_up_changes_nothing_though_groups_have_grown(stack):
    assert sum(size["desiredSize"] > size["minSize"] for size in group_sizes(stack).values()) >= 2
    stack.up_changes_nothing()


def test_taxi_on_nvme(stack, tmp_path):
    examples.taxi_on_nvme(stack, tmp_path)


def test_taxi_on_ebs(stack, tmp_path):
    examples.taxi_on_ebs(stack, tmp_path)


def test_gang(stack):
    examples.gang(stack)


def test_a_job_that_selects_the_second_gpu_type_of_a_size_has_a_group_of_its_own(stack):
    _, pods = examples.run_as_checked(stack, "examples/gpu-four-on-one-node.yaml")
    assert len({pod["spec"]["nodeName"] for pod in pods["executor"]}) == 1
    assert pods["executor"][0]["node"][names.INSTANCE_TYPE_LABEL] == "g6.12xlarge"


def test_destroy_leaves_nothing(stack):
    stack.destroy()
    assert stack.inventory() == stack.before
