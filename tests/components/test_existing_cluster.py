"""A stack on a cluster that it did not create: its plan, its claims, its members and its teardown."""

import json
from dataclasses import replace

import boto3
import pytest
from moto import mock_aws

from sparkeks.base import names
from sparkeks.base.findings import UserError
from sparkeks.model.aws.immutable_settings import fixed_settings
from sparkeks.model.kubernetes import claims
from sparkeks.model.settings import ClusterSettings, NetworkSettings
from sparkeks.providers import leftovers
from sparkeks.providers.guard import GuardProvider
from sparkeks.providers.teardown import GateProvider
from tests.components.graph import assert_order, kind, one, select
from tests.components.planted import alive, plant, plant_volume
from tests.jobs.support import GPU, codes, reviewed, spec_of, task_groups
from tests.model.kubernetes.support import changed
from tests.planning import plan

NAME = "Shared_EKS"
EVERYTHING = dict.fromkeys(("karpenter", "devicePlugin", "prometheus", "metricsServer", "loadBalancerController"), True)


def shared(stack, **keys):
    own = {"cluster": ClusterSettings(existing={"name": NAME, **keys}), "network": NetworkSettings()}
    return replace(stack, settings=stack.settings.model_copy(update=own))


@pytest.fixture(scope="module")
def bare(stacks):
    stack = shared(changed(stacks["prod"], teams={"spark-team-a": {"members": ["arn:aws:iam::000000000000:role/a"]}}))
    return stack, plan(stack)


def test_only_the_name_is_needed_and_nothing_of_a_cluster_or_network_is_made(bare):
    _, resources = bare
    assert not {"Cluster", "Vpc", "Subnet", "Addon", "NodeGroup", "Sweep", "Key"} & set(map(kind, resources))
    assert {each.inputs["clusterName"] for each in select(resources, ":PodIdentityAssociation")} == {NAME}
    trusted = [
        json.loads(role.inputs["assumeRolePolicy"])["Statement"][0] for role in select(resources, "iam/role:Role")
    ]
    assert {s["Condition"]["StringEquals"]["aws:RequestTag/eks-cluster-name"] for s in trusted if "Condition" in s} == {
        NAME
    }
    assert not one(resources, ":StorageClass").inputs["metadata"].get("annotations")


def test_all_that_could_be_the_companys_is_claimed_before_it_is_made(bare):
    stack, resources = bare
    objects = [each for each in resources if each.type.startswith("kubernetes:")]
    on_the_cluster = [*objects, *select(resources, ":PodIdentityAssociation"), *select(resources, ":Membership")]
    assert_order(resources, [one(resources, ":Claim")], on_the_cluster)
    claimed = set(claims.claims(stack))
    for each in objects:
        metadata = each.inputs.get("metadata", {})
        if kind(each) == "Release":
            assert f"chart/{each.inputs['name']}" in claimed
        elif "namespace" in metadata:
            assert f"Namespace/{metadata['namespace']}" in claimed
        else:
            assert f"{kind(each)}/{metadata['name']}" in claimed or metadata["name"].startswith("sparkeks-")


def test_what_the_cluster_has_is_not_installed_but_our_monitors_still_are(stacks):
    node_role = "arn:aws:iam::000000000000:role/path/their-nodes"
    stack = changed(stacks["dev"], ingress={"domain": "a.io"})
    resources = plan(shared(stack, **EVERYTHING, nodeRole=node_role, securityGroups=["sg-1", "sg-2"]))
    charts = {each.inputs["name"] for each in select(resources, ":Release")}
    assert charts == {"spark-operator", "yunikorn", "dcgm-exporter", "nginx-ingress"}
    assert not {"Queue", "AccessEntry"} & set(map(kind, resources))
    assert one(resources, ":InstanceProfile").inputs["role"] == "their-nodes"
    assert all(select(resources, suffix) for suffix in (":PodMonitor", ":PrometheusRule", ":TargetGroupBinding"))
    assert one(resources, ":ConfigMap", "*dashboards").inputs["metadata"]["namespace"] == "sparkeks-monitoring"
    assert "'monitoring'" in str(one(resources, ":NetworkPolicy", "*teams-spark-team-a").inputs)
    gpu = one(resources, ":EC2NodeClass", "*gpu").inputs["spec"]
    assert gpu["securityGroupSelectorTerms"] == [{"id": "sg-1"}, {"id": "sg-2"}]
    # Their plugin grants GPUs by NVIDIA_VISIBLE_DEVICES, and tolerates no taint of ours.
    assert "\nisolate\n" not in gpu["userData"]
    taints = one(resources, ":NodePool", "*gpu").inputs["spec"]["template"]["spec"]["taints"]
    assert [taint["key"] for taint in taints if taint["effect"] == "NoSchedule"] == [names.GPU]


@pytest.mark.parametrize("patch", ["", GPU])
def test_a_job_and_its_placeholders_tolerate_the_taint_that_keeps_the_companys_pods_away(stacks, patch):
    platform = shared(stacks["dev"]).offline_platform()
    assert all(names.STACK_LABEL in {taint.key for taint in pool.taints} for pool in platform.pools)
    result = reviewed(platform, patch)
    assert not codes(result, "error")
    for pod in (spec_of(result)["driver"], spec_of(result)["executor"], *task_groups(result).values()):
        assert {"key": names.STACK_LABEL, "operator": "Exists"} in pod["tolerations"]


def test_node_groups_wait_for_the_first_which_creates_the_service_linked_role(stacks, plans):
    for resources in (plans["autoscaler"], plan(shared(stacks["autoscaler"]))):
        groups = select(resources, ":NodeGroup")
        (first,) = (group for group in groups if not {each.urn for each in groups} & set(group.depends_on))
        assert_order(resources, [first], [group for group in groups if group is not first])


def test_a_cluster_that_is_not_there_is_named_with_those_that_are(stacks):
    with pytest.raises(UserError, match=r"no EKS cluster Shared_EKS in us-west-2\n.*there are: other"):
        plan(shared(stacks["dev"]), account={"getClusters": lambda _: {"names": ["other"]}})


def test_a_deployed_stack_cannot_move_to_an_existing_cluster_even_from_an_older_state(stacks):
    before = fixed_settings(stacks["dev"], "1", ["a", "b"])
    del before["cluster.existing.name"]
    assert GuardProvider().check({"fixed": before}, {"fixed": fixed_settings(shared(stacks["dev"]), "1", [])}).failures


def workload(name, image="busybox"):
    return {
        "metadata": {"name": name, "namespace": "ops"},
        "spec": {"template": {"spec": {"containers": [{"image": image}]}}},
    }


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ({"Deployment": [workload("nodes", "public.ecr.aws/karpenter/controller:1.6.0")]}, "existing.karpenter: true"),
        ({"DaemonSet": [workload("gpus", "nvcr.io/nvidia/k8s-device-plugin:v1")]}, "existing.devicePlugin: true"),
        ({"Deployment": [workload("kps-operator", "quay.io/prometheus-operator/x")]}, "existing.prometheus: true"),
        ({"Deployment": [workload("spark-operator-controller")]}, "already runs ops/spark-operator-controller"),
        ({"Namespace": [{"metadata": {"name": "spark-team-a"}}]}, "already has the Namespace spark-team-a"),
        ({"CustomResourceDefinition": [{"metadata": {"name": claims.KARPENTER_CRD}}]}, "but no Karpenter"),
    ],
)
def test_a_clash_is_named_unless_the_stack_itself_claimed_it(stacks, objects, expected):
    wanted = claims.claims(shared(stacks["dev"]))
    (clash,) = claims.clashes("dev", wanted, claims.Contents(objects))
    assert expected in str(clash)
    assert not list(claims.clashes("dev", wanted, claims.Contents(objects, claims.record("dev", wanted))))
    (clash,) = claims.clashes("dev", wanted, claims.Contents(objects, claims.record("other", wanted)))
    assert "stack other is already on this cluster" in clash.message


def test_the_teardown_takes_only_what_carries_this_stacks_own_tag(bare, monkeypatch):
    _, resources = bare
    props = {**one(resources, ":Gate").inputs, "login": {"region": "eu-west-1"}}
    node_tags = one(resources, ":EC2NodeClass", "*driver").inputs["spec"]["tags"]
    volume_tag = one(resources, ":StorageClass").inputs["parameters"]["tagSpecification_1"].split("=")
    monkeypatch.setattr(leftovers.time, "sleep", lambda _: None)
    with mock_aws():
        aws = boto3.Session(region_name="eu-west-1")
        ec2 = aws.client("ec2")
        subnet = ec2.describe_subnets()["Subnets"][0]
        # The second has the stack's name, as a cluster that another sparkeks program made may have.
        planted = [plant(aws, name, subnet) for name in ("Shared-EKS", props["cluster"], "third")]
        ours = {planted[2]["instance"], plant_volume(aws, NAME, subnet, dict([volume_tag]))}
        owned = {"Key": f"kubernetes.io/cluster/{NAME}", "Value": "owned"}
        ec2.create_tags(Resources=[planted[0]["instance"], planted[0]["volume"]], Tags=[owned])
        ec2.create_tags(Resources=[planted[2]["instance"]], Tags=[{"Key": k, "Value": v} for k, v in node_tags.items()])
        before = alive(aws)
        GateProvider().delete("id", props)
        assert {id_ for id_ in before - alive(aws) if not id_.startswith(("eni-", "vol-"))} | ours == ours
        assert not ours & alive(aws)
        assert {id_ for each in planted for id_ in each.values()} - ours <= alive(aws)
