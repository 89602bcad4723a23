import base64
import email
import re
from dataclasses import replace

import jsonschema
import pytest
import yaml

from sparkeks.model import pins
from sparkeks.model.aws import karpenter, node_groups
from sparkeks.model.aws.user_data import pool_user_data
from sparkeks.model.kubernetes import autoscalers
from sparkeks.model.rules import check_stack
from sparkeks.model.rules.node_groups import check_group_labels
from tests.components.graph import kind, one, select
from tests.model.kubernetes.support import changed, leaves, read_yaml
from tests.planning import plan

HINT = "k8s.io/cluster-autoscaler/node-template"


def pool(stack, name):
    return next(p for p in stack.pools if p.name == name)


def closed(schema):
    """The API server drops unknown fields in silence, so here they fail."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    shut = {"additionalProperties": False} if "properties" in schema else {}
    return shut | {key: closed(value) for key, value in schema.items()}


def test_custom_resources_match_karpenters_crds(plans, upstream):
    crds = [read_yaml(path.read_text())[0]["spec"] for path in (upstream / "charts/karpenter/crds").iterdir()]
    schemas = {
        (f"{crd['group']}/{version['name']}", crd["names"]["kind"]): version["schema"]["openAPIV3Schema"]
        for crd in crds
        for version in crd["versions"]
    }
    objects = [r for r in plans["prod"] if r.type.startswith("kubernetes:karpenter")]
    assert {kind(r) for r in objects} == {"NodePool", "EC2NodeClass", "NodeOverlay"}
    for resource in objects:
        text = yaml.safe_dump(resource.inputs["spec"])
        text = re.sub(r"<spark-network-nodes-\d.id>", "subnet-1", text).replace("<cluster.securityGroupId>", "sg-1")
        schema = schemas[resource.inputs["apiVersion"], resource.inputs["kind"]]["properties"]["spec"]
        jsonschema.validate(yaml.safe_load(text), closed(schema))


@pytest.mark.parametrize(
    ("chart", "free"),
    [
        ("karpenter", {"nodeSelector", "resources"}),
        ("cluster-autoscaler", {"nodeSelector", "resources", "extraArgs", "expanderPriorities"}),
    ],
)
def test_every_helm_value_is_one_that_upstreams_chart_has(stacks, upstream, chart, free):
    ours = (
        autoscalers.karpenter_values(stacks["prod"], "queue")
        if chart == "karpenter"
        else autoscalers.cluster_autoscaler_values(stacks["autoscaler"])
    )
    theirs = yaml.safe_load((upstream / "charts" / chart / "values.yaml").read_text())
    for path, _ in leaves(ours):
        level = theirs
        for key in path:
            assert key in level, path
            # The chart copies these mappings whole.
            if key in free or level[key] == {}:
                break
            level = level[key]


def test_nothing_voluntary_takes_a_node_from_a_job(plans):
    pools = select(plans["prod"], ":NodePool")
    assert len(pools) == 7
    for resource in pools:
        spec = resource.inputs["spec"]
        assert spec["disruption"]["consolidationPolicy"] == "WhenEmpty"
        assert spec["template"]["spec"]["expireAfter"] == "Never"
        stopped = {
            reason for budget in spec["disruption"]["budgets"] if budget["nodes"] == "0" for reason in budget["reasons"]
        }
        assert stopped == {"Drifted", "Underutilized"}
    assert "terminationGracePeriod" not in one(pools, "", "*-driver").inputs["spec"]["template"]["spec"]


def test_a_node_pool_admits_exactly_the_types_that_check_places_on(stacks):
    stack = stacks["prod"]
    for each in stack.pools:
        wanted = {
            r["key"].rpartition("/")[2]: r["values"]
            for r in karpenter.node_pool(each)["template"]["spec"]["requirements"]
        }
        admitted = {
            i
            for i in stack.catalogue.types.values()
            if i.family in wanted["instance-family"] and i.size in wanted["instance-size"]
        }
        assert admitted == set(each.instance_types)


def test_nvme_pools_build_raid0_and_count_it(plans):
    nvme, ebs = (one(plans["dev"], ":EC2NodeClass", name).inputs["spec"] for name in ("*intel-memory", "*driver"))
    (part,) = email.message_from_string(nvme["userData"]).get_payload()
    assert part.get_content_type() == "application/node.eks.aws"
    assert yaml.safe_load(part.get_payload())["spec"] == {
        "instance": {"localStorage": {"strategy": "RAID0"}},
        "featureGates": {"FastImagePull": True},
    }
    assert nvme["instanceStorePolicy"] == "RAID0"
    assert nvme["amiSelectorTerms"] == [{"alias": f"al2023@{pins.AMI_RELEASE}"}]
    assert not {"userData", "instanceStorePolicy"} & ebs.keys()


def test_gpu_user_data_holds_the_boot_script_and_fits_ec2s_limit(stacks):
    data = pool_user_data(pool(stacks["prod"], "gpu-mig"), pins.AMI_RELEASE)
    script, _ = email.message_from_string(data).get_payload()
    assert script.get_content_type() == "text/x-shellscript"
    assert script.get_payload().startswith("#!")
    # EKS or Karpenter adds its own part, with the cluster's certificate.
    assert len(data.encode()) < 16384 - 4096
    assert data.isascii()


@pytest.mark.parametrize(("release", "gates"), [("v20250920", None), (pins.AMI_RELEASE, {"FastImagePull": True})])
def test_nvme_nodes_pull_in_parallel_where_the_ami_can(stacks, release, gates):
    (part,) = email.message_from_string(pool_user_data(pool(stacks["dev"], "graviton-memory"), release)).get_payload()
    assert yaml.safe_load(part.get_payload())["spec"].get("featureGates") == gates


def test_a_mig_pool_tells_karpenter_its_slices(plans):
    overlays = {
        r.inputs["spec"]["capacity"]["nvidia.com/gpu"]: r.inputs["spec"] for r in select(plans["prod"], ":NodeOverlay")
    }
    assert {slices: spec["requirements"][1]["values"] for slices, spec in overlays.items()} == {
        "4": ["g7e.4xlarge", "g7e.8xlarge"],
        "8": ["g7e.12xlarge"],
    }
    for name, on in (("prod", True), ("dev", False)):
        assert (
            one(plans[name], ":Release", "spark-karpenter").inputs["values"]["settings"]["featureGates"]["nodeOverlay"]
            is on
        )


def test_groups_scale_from_zero_with_one_shape_and_one_zone(plans, stacks):
    resources, types = plans["autoscaler"], stacks["autoscaler"].catalogue.types
    groups = select(resources, ":NodeGroup", "spark-groups-*")
    assert len(groups) == 24
    for group in groups:
        inputs = group.inputs
        assert len({(types[t].arch, types[t].vcpu, types[t].memory_mib) for t in inputs["instanceTypes"]}) == 1
        assert len(inputs["subnetIds"]) == 1
        assert inputs["scalingConfig"]["minSize"] == 0
        assert "scalingConfig.desiredSize" in group.ignore_changes
        tags = {t.inputs["tag"]["key"]: t.inputs["tag"]["value"] for t in select(resources, ":Tag", f"{group.name}-*")}
        assert all(tags[f"{HINT}/label/{key}"] == value for key, value in inputs["labels"].items())
        assert f"{HINT}/resources/ephemeral-storage" in tags
        node_class = inputs["labels"]["sparkeks/class"]
        assert inputs["capacityType"] == ("SPOT" if node_class in ("memory", "compute") else "ON_DEMAND")
        assert ("NVIDIA" in inputs["amiType"]) == (node_class == "gpu")
        if node_class == "gpu":
            assert tags[f"{HINT}/taint/nvidia.com/gpu"] == "true:NoSchedule"
            assert inputs["taints"] == [{"key": "nvidia.com/gpu", "value": "true", "effect": "NO_SCHEDULE"}]
            assert tags[f"{HINT}/resources/nvidia.com/gpu"] == str(types[inputs["instanceTypes"][0]].gpus)
    template = one(resources, ":LaunchTemplate", "*graviton-memory").inputs
    assert "RAID0" in base64.b64decode(template["userData"]).decode()
    assert not select(resources, "", "*karpenter*")


def test_each_group_matches_the_priority_of_its_own_pool_alone(stacks):
    stack = stacks["autoscaler"]
    stack = replace(stack, pool_specs={**stack.pool_specs, "graviton": stack.pool_specs["intel-memory"]})
    priorities = autoscalers.cluster_autoscaler_values(stack)["expanderPriorities"]
    for each in stack.pools:
        name = f"eks-{node_groups.group_prefix(each)}20261225-0a1b"
        assert [w for w, patterns in priorities.items() for p in patterns if re.search(p, name)] == [str(each.weight)]


def test_a_new_limit_keeps_the_live_size_and_unsold_types_are_left_out(stacks):
    stack = replace(
        stacks["autoscaler"], pool_specs={n: stacks["autoscaler"].pool_specs[n] for n in ("driver", "intel-memory")}
    )
    stack = changed(stack, teams={"spark-team-a": {"quota": {"gpus": 0}}}, monitoring={"enabled": False})
    (shape,) = node_groups.shapes(pool(stack, "intel-memory"))
    live = {
        "tags": {"sparkeks/group": f"{shape.name}-us-west-2a"},
        "scalingConfigs": [{"desiredSize": 7, "maxSize": 10}],
    }
    sold = ["m6g.large", "m6g.xlarge", "r6id.4xlarge"]
    account = {
        "getClusters": lambda _: {"names": [stack.cluster_name]},
        "getCluster": lambda _: {"version": "1.35", "tags": {"sparkeks/creator": "someone"}},
        "getNodeGroups": lambda _: {"names": ["generated"]},
        "getNodeGroup": lambda _: live,
        "getInstanceTypeOfferings": lambda _: {
            "instanceTypes": sold * 2,
            "locations": ["us-west-2a"] * 3 + ["us-west-2b"] * 3,
        },
    }
    resources = plan(stack, account=account)
    group = one(resources, ":NodeGroup", f"*{shape.name}-us-west-2a")
    assert group.inputs["scalingConfig"] == {"minSize": 0, "desiredSize": 7, "maxSize": 64}
    assert "scalingConfig.desiredSize" not in group.ignore_changes
    assert group.inputs["instanceTypes"] == ["r6id.4xlarge"]
    assert len(select(resources, ":NodeGroup", "*-driver-*")) == 2
    assert one(resources, "eks/cluster:Cluster").inputs["tags"]["sparkeks/creator"] == "someone"


def test_more_groups_than_eks_allows_are_refused(stacks):
    (problem,) = check_stack(changed(stacks["autoscaler"], network={"zones": 3}))
    assert problem.code == "too-many-groups"
    assert "31 node groups" in problem.message
    assert not list(check_stack(changed(stacks["dev"], network={"zones": 3})))


@pytest.mark.parametrize(
    "change",
    [
        {"labels": {"example.com/tier": ""}},
        {"labels": {f"example.com/{'n' * 52}": "x"}},
        {"taints": [{"key": f"example.com/{'n' * 52}"}]},
    ],
)
def test_a_label_that_only_kubernetes_allows_is_refused_for_node_groups(stacks, change):
    def problems(stack):
        driver = stack.pool_specs["driver"]
        specs = {"driver": driver.model_validate(driver.model_dump(by_alias=True, exclude_unset=True) | change)}
        return [problem.code for problem in check_group_labels(replace(stack, pool_specs=specs))]

    assert (problems(stacks["autoscaler"]), problems(stacks["dev"])) == (["group-label"], [])
    assert not list(check_group_labels(stacks["autoscaler"]))
