import json
from dataclasses import replace

import pytest

from sparkeks.model.aws import access, buckets, karpenter_iam, node_groups, team_role
from sparkeks.model.aws.iam import Scope, name_prefix
from sparkeks.model.platform import Grant
from tests.components.graph import allows, listed, one, select, statements

SCOPE = Scope("c", "us-west-2", "111122223333", "aws", "amazonaws.com")
NODE_ROLE, QUEUE = "arn:aws:iam::111122223333:role/nodes", "arn:aws:sqs:us-west-2:111122223333:queue"
S3 = "arn:aws:s3:::"


def grants(policy):
    """Each action on each resource, with its conditions."""
    return {
        (action, resource, json.dumps(s.get("Condition"), sort_keys=True))
        for s in policy
        for action in listed(s["Action"])
        for resource in listed(s["Resource"])
    }


def test_policies_pass_the_linter(stacks):
    from parliament import analyze_policy_string

    team = stacks["dev"].teams[0].model_copy(update={"grants": (Grant(bucket="lake", prefix="raw", access="write"),)})
    for policy, excused in (
        # The linter wants all of a launch's resources in one statement, and an account in a public parameter's ARN.
        # The next test compares these resources with upstream's.
        (karpenter_iam.controller_statements(SCOPE, NODE_ROLE, QUEUE), {"RESOURCE_STAR", "RESOURCE_MISMATCH"}),
        (node_groups.autoscaler_statements(SCOPE), {"RESOURCE_STAR"}),
        (team_role.statements(SCOPE, "data", team), set()),
    ):
        findings = analyze_policy_string(json.dumps({"Version": "2012-10-17", "Statement": policy})).findings
        assert [(f.issue, f.detail) for f in findings if f.issue not in excused] == []


def test_karpenter_has_upstreams_rights_less_those_it_does_not_use(upstream):
    text = (upstream / "iam/karpenter-controller-policies.json").read_text()
    for key, value in {
        "AWS::Partition": "aws",
        "AWS::Region": SCOPE.region,
        "AWS::AccountId": SCOPE.account_id,
        "ClusterName": "c",
        "KarpenterNodeRole.Arn": NODE_ROLE,
        "KarpenterInterruptionQueue.Arn": QUEUE,
    }.items():
        text = text.replace(f"${{{key}}}", value)
    text = text.replace('"ec2.amazonaws.com.cn"', '"ec2.amazonaws.com"')
    theirs = [s for policy in json.loads(text).values() for s in policy["Statement"]]
    for statement in theirs:
        for tests in statement.get("Condition", {}).values():
            tests |= {key: list(dict.fromkeys(value)) for key, value in tests.items() if isinstance(value, list)}
    ours, theirs = grants(karpenter_iam.controller_statements(SCOPE, NODE_ROLE, QUEUE)), grants(theirs)
    assert {action for action, *_ in ours - theirs} == {"iam:CreateServiceLinkedRole"}
    assert {action for action, *_ in theirs - ours} == {
        "arc-zonal-shift:GetManagedResource",
        *(f"iam:{verb}InstanceProfile" for verb in ("Create", "Tag", "Delete", "AddRoleTo", "RemoveRoleFrom")),
    }


def test_karpenter_hears_every_event_that_upstream_subscribes_to(upstream):
    template = (upstream / "iam/karpenter-cloudformation.yaml").read_text()
    assert template.count("AWS::Events::Rule") == len(karpenter_iam.INTERRUPTIONS)
    assert all(f"- {detail}\n" in template for _, detail in karpenter_iam.INTERRUPTIONS.values())


def test_cluster_autoscaler_has_upstreams_actions_and_scales_only_its_own_groups(upstream):
    theirs = json.loads((upstream / "iam/cluster-autoscaler-policy.json").read_text())["Statement"]
    ours = node_groups.autoscaler_statements(SCOPE)
    assert {action for action, *_ in grants(ours)} == {action for action, *_ in grants(theirs)}
    group = SCOPE.arn("autoscaling", "autoScalingGroup:1:autoScalingGroupName/eks-x")
    for cluster, allowed in (("c", True), ("other", False)):
        tags = {f"aws:ResourceTag/k8s.io/cluster-autoscaler/{cluster}": "owned"}
        assert allows(ours, "autoscaling:SetDesiredCapacity", group, tags) is allowed


def test_everything_fits_awss_limits_at_the_longest_names_in_govcloud(company):
    for policy in select(company, ":RolePolicy"):
        # Below the limit of a managed policy too, for those who copy one.
        assert len(policy.inputs["policy"]) <= 6144, policy.name
    assert "arn:aws:" not in json.dumps([r.inputs for r in company])
    limits = {
        "iam/role:Role": 64,
        ":InstanceProfile": 128,
        ":Queue": 80,
        ":EventRule": 64,
        ":Bucket": 63,
        ":NodeGroup": 63,
    }
    for kind, limit in limits.items():
        for resource in select(company, kind):
            (prefix,) = (value for key, value in resource.inputs.items() if key.endswith("Prefix"))
            assert len(prefix) + 26 <= limit, resource.name
    assert name_prefix("n" * 40 + "-a", 38) != name_prefix("n" * 40 + "-b", 38)


def test_every_role_has_the_boundary_and_a_pods_role_trusts_one_service_account(company):
    roles = select(company, "iam/role:Role")
    assert {role.inputs["permissionsBoundary"] for role in roles} == {
        "arn:aws-us-gov:iam::000000000000:policy/boundary"
    }
    for association in select(company, ":PodIdentityAssociation"):
        (trust,) = json.loads(one(roles, "", association.name).inputs["assumeRolePolicy"])["Statement"]
        assert trust["Condition"]["StringEquals"] == {
            "aws:RequestTag/eks-cluster-name": association.inputs["clusterName"],
            "aws:RequestTag/kubernetes-namespace": association.inputs["namespace"],
            "aws:RequestTag/kubernetes-service-account": association.inputs["serviceAccount"],
        }


@pytest.mark.parametrize("action", ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"])
def test_a_team_reaches_only_its_own_objects(plans, action):
    policy = statements(one(plans["prod"], ":RolePolicy", "spark-teams-spark-team-a"))
    bucket = f"{S3}<spark-data.bucket>"
    assert allows(policy, action, f"{bucket}/teams/spark-team-a/data/x")
    for key in ("teams/spark-team-b/data/x", "teams/spark-team-a-2/x", "x"):
        assert not allows(policy, action, f"{bucket}/{key}")
    assert not allows(policy, action, f"{S3}other/teams/spark-team-a/x")


def test_a_team_lists_only_its_own_folder(stacks):
    policy = team_role.statements(SCOPE, "data", stacks["prod"].teams[0])
    assert allows(policy, "s3:ListBucket", f"{S3}data", {"s3:prefix": "teams/spark-team-a/"})
    for prefix in (None, "", "teams/", "teams/spark-team-a", "teams/spark-team-b/"):
        assert not allows(policy, "s3:ListBucket", f"{S3}data", {"s3:prefix": prefix})


def test_a_granted_bucket_gives_what_was_granted(stacks):
    granted = (Grant(bucket="lake", prefix="raw", access="read"), Grant(bucket="out", prefix="", access="write"))
    policy = team_role.statements(SCOPE, "data", stacks["dev"].teams[0].model_copy(update={"grants": granted}))
    assert allows(policy, "s3:GetObject", f"{S3}lake/raw/x")
    assert not allows(policy, "s3:PutObject", f"{S3}lake/raw/x")
    assert not allows(policy, "s3:GetObject", f"{S3}lake/raw-secret/x")
    assert allows(policy, "s3:PutObject", f"{S3}out/x")
    assert allows(policy, "s3:ListBucket", f"{S3}out")


def test_a_job_may_name_a_granted_folder_itself(stacks):
    team = stacks["dev"].teams[0].model_copy(update={"grants": (Grant(bucket="lake", prefix="raw", access="read"),)})
    policy = team_role.statements(SCOPE, "data", team)
    assert allows(policy, "s3:GetObject", f"{S3}lake/raw")
    assert all(allows(policy, "s3:ListBucket", f"{S3}lake", {"s3:prefix": prefix}) for prefix in ("raw", "raw/"))


def test_an_s3_condition_stands_only_beside_actions_that_have_its_key(stacks):
    """By AWS's authorization reference. S3 refuses any other bucket policy, and in a role it never matches."""
    from parliament import iam_definition

    (s3,) = (service for service in iam_definition if service["prefix"] == "s3")
    keys = {
        f"s3:{action['privilege']}": {key for kind in action["resource_types"] for key in kind["condition_keys"]}
        for action in s3["privileges"]
    }
    policy = buckets.bucket_statements(SCOPE, "data", {"a": ["ana"]})
    policy += team_role.statements(SCOPE, "data", stacks["dev"].teams[0])
    used = {(a, key) for s in policy for key in s.get("Condition", {}).get("StringLike", {}) for a in s["Action"]}
    assert used
    assert not [(action, key) for action, key in used if key not in keys[action]]


def test_members_reach_their_teams_folder_through_the_bucket_policy():
    policy = buckets.bucket_statements(SCOPE, "data", {"a": ["ana"], "b": ["bo"], "c": []})
    anas = [s for s in policy if s["Principal"] == {"AWS": ["ana"]}]
    assert allows(anas, "s3:PutObject", f"{S3}data/teams/a/code/etl.py")
    assert not allows(anas, "s3:GetObject", f"{S3}data/teams/b/code/etl.py")
    assert [s["Effect"] for s in policy if s["Principal"] == "*"] == ["Deny"]
    assert {"AWS": []} not in [s["Principal"] for s in policy]


def test_each_principal_gets_one_access_entry_and_the_deployer_none(company):
    entries = {
        e.inputs["principalArn"].rpartition(":")[2]: e.inputs for e in select(company, ":AccessEntry", "spark-cluster*")
    }
    assert sorted(entries) == ["role/sso/both", "user/ana"]
    assert entries["role/sso/both"]["kubernetesGroups"] == entries["user/ana"]["kubernetesGroups"] != []
    assert one(company, ":AccessPolicyAssociation").inputs["principalArn"].endswith("role/sso/both")
    assert one(company, ":AccessEntry", "spark-karpenter*").inputs["type"] == "EC2_LINUX"


def test_a_session_is_its_role_whatever_the_path():
    session = "arn:aws:sts::111122223333:assumed-role/AWSReservedSSO_Admin_1/me@example.com"
    role = "arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_1"
    assert access.principal_key(session) == access.principal_key(role)
    assert access.principal_key(role) != access.principal_key(role.replace("1111", "9999"))
    assert access.principal_key("arn:aws:iam::111122223333:root") == "111122223333/root"


def test_china_passes_the_node_role_to_its_own_ec2():
    china = replace(SCOPE, partition="aws-cn", dns_suffix="amazonaws.com.cn")
    policy = karpenter_iam.controller_statements(china, "role", QUEUE)
    assert allows(policy, "iam:PassRole", "role", {"iam:PassedToService": "ec2.amazonaws.com.cn"})
