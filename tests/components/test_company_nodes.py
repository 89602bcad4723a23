"""A company's own key, user data, AMI and mirror, and a platform on one system node."""

import base64
import email
import json
from dataclasses import replace

import boto3
import pytest
import yaml

from sparkeks.base.sizes import GIB, Resources
from sparkeks.model.daemons import daemon_overhead
from sparkeks.model.kubernetes.system import system_pods
from tests.components.graph import allows, assert_order, one, select, statements
from tests.model.kubernetes.support import changed
from tests.planning import plan

KEY = "arn:aws:kms:us-west-2:000000000000:key/1234abcd-12ab-34cd-56ef-1234567890ab"
AMI, MEMBER = "ami-0123456789abcdef0", "arn:aws:iam::000000000000:role/ana"
SCRIPT = "#!/bin/bash\r\necho 'Zoë' ${HOME} {x} >/etc/motd\r\n--sparkeks-part\r\n"
NODE_CONFIG = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {config: {podPidsLimit: 9}}}\n"
ARCHIVE = f"""MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="//"

--//
Content-Type: application/node.eks.aws

{NODE_CONFIG}
--//
Content-Type: text/x-shellscript
Content-Transfer-Encoding: base64

{base64.b64encode(b"#!/bin/sh" + bytes([10]) + b"true").decode()}
--//--
"""


@pytest.fixture(scope="module")
def resources(stacks):
    settings = {
        "storage": {"kmsKey": KEY},
        "network": {"policies": False},
        "image": {"mirror": "000000000000.dkr.ecr.us-west-2.amazonaws.com/cache/"},
        "cluster": {"systemNodes": {"userData": NODE_CONFIG}},
        "pools": {"gpu": {"ami": AMI, "userData": SCRIPT}, "intel-memory": {"userData": ARCHIVE}},
        "teams": {"spark-team-a": {"members": [MEMBER]}},
    }
    return {name: plan(changed(stacks[name], **settings)) for name in ("dev", "autoscaler")}


def parts(user_data):
    found = email.message_from_bytes(user_data.encode()).get_payload()
    return [(part.get_content_type(), part.get_payload(decode=True).decode().strip()) for part in found]


def template_parts(template):
    return parts(base64.b64decode(template.inputs["userData"]).decode())


def test_the_key_encrypts_the_bucket_and_every_volume(resources):
    for planned in resources.values():
        (rule,) = one(planned, ":BucketServerSideEncryptionConfiguration").inputs["rules"]
        keys = [rule["applyServerSideEncryptionByDefault"]["kmsMasterKeyId"]]
        keys += [
            each.inputs["blockDeviceMappings"][0]["ebs"]["kmsKeyId"] for each in select(planned, ":LaunchTemplate")
        ]
        keys += [
            c.inputs["spec"]["blockDeviceMappings"][0]["ebs"]["kmsKeyID"] for c in select(planned, ":EC2NodeClass")
        ]
        assert {*keys, one(planned, ":StorageClass").inputs["parameters"]["kmsKeyId"]} == {KEY}
        assert rule["bucketKeyEnabled"] is True
        assert_order(planned, [one(planned, ":Grant", "*autoscaling")], select(planned, ":NodeGroup"))
        assert_order(planned, [one(planned, ":ServiceRole", "*autoscaling")], [one(planned, ":Grant", "*autoscaling")])


@pytest.mark.parametrize(
    ("role", "service", "allowed", "refused"),
    [
        ("*teams-spark-team-a", "s3", "kms:GenerateDataKey", "kms:CreateGrant"),
        ("*history-spark-team-a", "s3", "kms:Decrypt", "kms:GenerateDataKey"),
        ("spark-karpenter", "ec2", "kms:GenerateDataKeyWithoutPlaintext", "kms:ScheduleKeyDeletion"),
        ("*-ebs", "ec2", "kms:GenerateDataKeyWithoutPlaintext", "kms:ScheduleKeyDeletion"),
    ],
)
def test_each_role_may_use_the_key_only_through_its_service(resources, role, service, allowed, refused):
    policy = [s for s in statements(one(resources["dev"], ":RolePolicy", role)) if s["Resource"] == [KEY]]
    grants = [s for s in policy if s["Action"] == ["kms:CreateGrant"]]
    assert [s["Condition"] for s in grants] == [{"Bool": {"kms:GrantIsForAWSResource": "true"}}] * (service == "ec2")
    policy, via = [s for s in policy if s not in grants], {"kms:ViaService": f"{service}.us-west-2.amazonaws.com"}
    assert (allows(policy, allowed, KEY, via), allows(policy, allowed, KEY), allows(policy, refused, KEY, via)) == (
        True,
        False,
        False,
    )


def test_a_member_may_use_the_key_for_this_bucket_only(resources):
    grant = one(resources["dev"], ":Grant", "*ana").inputs
    assert (grant["granteePrincipal"], grant["operations"]) == (MEMBER, ["Decrypt", "GenerateDataKey"])
    assert grant["constraints"] == [{"encryptionContextSubset": {"aws:s3:arn": "arn:aws:s3:::<spark-data.bucket>"}}]


def test_the_users_parts_come_first_and_stay_as_written(resources):
    gpu, intel = (
        parts(one(resources["dev"], ":EC2NodeClass", f"*{name}").inputs["spec"]["userData"])
        for name in ("gpu", "intel-memory")
    )
    assert gpu[0] == ("text/x-shellscript", SCRIPT.replace("\r", "").strip())
    assert [kind for kind, _ in gpu[1:]] == ["text/x-shellscript", "application/node.eks.aws"]
    assert intel[:2] == [("application/node.eks.aws", NODE_CONFIG.strip()), ("text/x-shellscript", "#!/bin/sh\ntrue")]
    assert "RAID0" in intel[2][1]
    assert template_parts(one(resources["dev"], ":LaunchTemplate")) == intel[:1]


def test_teams_cannot_read_the_user_data(resources):
    shared = one(resources["dev"], ":ConfigMap", "*teams-spark-team-a").inputs["data"]["platform.json"]
    assert ("motd" in shared, AMI in shared) == (False, True)


def test_a_pools_own_ami_under_karpenter(resources):
    spec = one(resources["dev"], ":EC2NodeClass", "*gpu").inputs["spec"]
    assert (spec["amiSelectorTerms"], spec["amiFamily"]) == ([{"id": AMI}], "AL2023")


def test_a_node_group_with_its_own_ami_is_told_how_to_join(resources):
    planned = resources["autoscaler"]
    for group in select(planned, ":NodeGroup", "*gpu*"):
        assert not {"amiType", "version", "releaseVersion"} & group.inputs.keys()
        template = one(planned, ":LaunchTemplate", group.inputs["launchTemplate"]["id"][1:-4])
        spec = yaml.safe_load(template_parts(template)[-1][1])["spec"]
        assert template.inputs["imageId"] == AMI
        assert spec["cluster"].keys() == {"name", "apiServerEndpoint", "certificateAuthority", "cidr"}
        labels = dict(pair.split("=") for pair in spec["kubelet"]["flags"][0].partition("=")[2].split(","))
        assert labels.items() >= group.inputs["labels"].items()
        assert [taint["key"] for taint in spec["kubelet"]["config"]["registerWithTaints"]] == ["nvidia.com/gpu"]


def test_nodes_may_make_the_first_pull_through_an_ecr_mirror(resources, plans):
    repository = "arn:aws:ecr:us-west-2:000000000000:repository/"
    for name in ("*cluster-nodes", "*karpenter-nodes"):
        policy = statements(one(resources["dev"], ":RolePolicy", name))
        assert allows(policy, "ecr:CreateRepository", f"{repository}cache/quay.io/prometheus/prometheus")
        assert not allows(policy, "ecr:CreateRepository", f"{repository}other")
        assert not select(plans["dev"], ":RolePolicy", name)


def test_network_policies_can_be_turned_off(resources):
    assert not select(resources["dev"], ":NetworkPolicy")
    cni = json.loads(one(resources["dev"], ":Addon", "*vpc-cni").inputs["configurationValues"])
    assert cni["enableNetworkPolicy"] == "false"


def test_devs_pods_fit_on_its_one_node_with_room_for_any_of_them_to_roll(stacks, plans):
    stack = stacks["dev"]
    system, pods = stack.settings.cluster.system_nodes, system_pods(stack)
    room = stack.catalogue.types[system.instance_type].allocatable(system.disk_gib * GIB)
    free = room - daemon_overhead(stack.settings, gpu=False) - sum(pods, Resources())
    assert system.count == 1
    assert all(free.holds(replace(pod, pods=0)) for pod in pods)
    assert one(plans["dev"], ":Release", "spark-karpenter").inputs["values"]["replicas"] == 1


def test_credentials_from_aws_login_load(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[profile mine]\nlogin_session = arn:aws:iam::000000000000:user/ana\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    # Without awscrt, botocore gives up before it looks for the token.
    with pytest.raises(Exception, match=r"login token|login session") as caught:
        boto3.Session(profile_name="mine", region_name="us-west-2").get_credentials().get_frozen_credentials()
    assert "MissingDependency" not in type(caught.value).__name__
