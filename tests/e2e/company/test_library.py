"""The example program, which passes its own VPC, key and bucket to the platform as Outputs."""

import json
from fnmatch import fnmatchcase

import pytest

from sparkeks.base.shipped import shipped
from sparkeks.sandbox.instance import Instance
from tests.e2e.sandboxes import deployment


@pytest.fixture(scope="module")
def program():
    with deployment("library", "dev") as made:
        made.project /= "examples/library"
        made.up()
        yield made
        made.destroy_leaves_nothing()
        the_documented_policy_covers_every_call_of_the_aws_provider()


def the_documented_policy_covers_every_call_of_the_aws_provider():
    policy = json.loads(shipped("docs/deployer-policy.json").read_text())
    allowed = [action for statement in policy["Statement"] for action in statement["Action"]]
    called = (Instance.current().folder / "deployer-actions.txt").read_text().split()
    assert {"ec2:CreateVpc", "iam:CreateRole", "iam:DeleteRole", "ec2:DeleteVpc"} <= set(called)
    # A REST call shows only its service.
    missing = [each for each in called if not any(fnmatchcase(each, a) or fnmatchcase(a, each) for a in allowed)]
    assert missing == []


def test_the_outputs_reach_the_bucket_the_volumes_and_the_teams_role(program):
    outputs, s3, ec2, iam = program.outputs, *map(program.aws.client, ("s3", "ec2", "iam"))
    (rule,) = s3.get_bucket_encryption(Bucket=outputs["bucketName"])["ServerSideEncryptionConfiguration"]["Rules"]
    key = rule["ApplyServerSideEncryptionByDefault"]["KMSMasterKeyID"]
    assert program.aws.client("kms").describe_key(KeyId=key)["KeyMetadata"]["Arn"] == key
    assert program.get("storageclass", "gp3")["parameters"]["kmsKeyId"] == key
    for node_class in program.get("ec2nodeclasses"):
        assert node_class["spec"]["blockDeviceMappings"][0]["ebs"]["kmsKeyID"] == key
        subnets = ec2.describe_subnets(SubnetIds=[term["id"] for term in node_class["spec"]["subnetSelectorTerms"]])
        assert {subnet["CidrBlock"] for subnet in subnets["Subnets"]} == {"10.20.64.0/18", "10.20.128.0/18"}
    role = outputs["teamRoleArns"]["analytics"].rpartition("/")[2]
    policy = json.dumps(iam.get_role_policy(RoleName=role, PolicyName="sparkeks")["PolicyDocument"])
    assert key in policy
    assert f":::{outputs['lake']}/*" in policy
    assert "<output" not in program.pulumi("stack", "export").stdout


def test_a_second_up_changes_nothing(program):
    program.up_changes_nothing()


def test_a_job_is_checked_against_the_programs_pools_and_writes_to_its_lake(program):
    script = program.project / "write.py"
    script.write_text(
        "import sys\nfrom pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
        "spark.range(10).write.parquet(sys.argv[1])\nprint('RESULT', spark.read.parquet(sys.argv[1]).count())\n"
    )
    (checked,) = json.loads(program.sparkeks("check", script, "--json").stdout)["jobs"]
    assert (checked["team"], {nodes["pool"] for nodes in checked["nodes"]}) == ("analytics", {"driver", "memory"})
    small = ("--executors", 1, "--cores", 1, "--memory", "1g")
    assert (
        "RESULT 10" in program.sparkeks("submit", script, *small, "--", f"s3a://{program.outputs['lake']}/ten").stdout
    )
