"""sparkeks in another Pulumi program: settings that are Outputs, components alone, and `plan` and `check` there."""

import json
import shutil
from dataclasses import replace

import pulumi
import pulumi_aws as aws
import pytest
from pydantic import ValidationError

from sparkeks import components
from sparkeks.base.findings import UserError
from sparkeks.components import (
    Cloud,
    Cluster,
    ClusterArgs,
    NetworkRef,
    SparkPlatform,
    SparkPlatformArgs,
    Storage,
    StorageArgs,
)
from sparkeks.model.project.program import builds_own_stack
from sparkeks.model.settings import ClusterSettings, Quota, Settings
from sparkeks.plan.engine import plan_program
from tests.components.graph import assert_order, one, select
from tests.model.kubernetes.support import changed
from tests.planning import plan
from tests.release import surface

HEAD = """
from dataclasses import replace
from pathlib import Path
import pulumi, pulumi_aws as aws
from sparkeks.components import SparkPlatform, SparkPlatformArgs, current_stack
stack = current_stack(Path(__file__).parent)
"""


def test_the_example_passes_its_vpc_key_and_bucket_and_is_checked_against_its_own_pools(root, tmp_path, cli):
    folder = shutil.copytree(root / "examples/library", tmp_path / "library")
    resources = plan_program(folder, "dev").resources
    assert "<output" not in json.dumps([each.inputs for each in resources])
    policy = one(resources, ":RolePolicy", "*teams-analytics")
    assert ("<data.arn>" in policy.inputs["policy"], ":::<lake.bucket>/*" in policy.inputs["policy"]) == (True, True)
    assert_order(resources, [one(resources, ":Key", "data"), one(resources, ":Bucket", "lake")], [policy])
    nodes = [one(resources, ":NodeGroup"), *select(resources, ":EC2NodeClass")]
    assert_order(resources, [one(resources, ":NatGateway"), *select(resources, ":Subnet")], nodes)
    (job,) = json.loads(cli("check", root / "examples/code/pi.py", "--json", cwd=folder).stdout)["jobs"]
    assert (job["team"], {each["pool"] for each in job["nodes"]}) == ("analytics", {"driver", "memory"})


@pytest.mark.parametrize("name", ["dev", "autoscaler"])
def test_subnets_can_be_one_output_of_a_list(stacks, name):
    def program(zones):
        vpc = aws.ec2.Vpc("own")
        ids = pulumi.Output.all(*(aws.ec2.Subnet(z, vpc_id=vpc.id, availability_zone=f"us-west-2{z}").id for z in "bc"))
        stack = changed(stacks[name], pools={"driver": {"warm": 1}})
        network = type(stack.settings.network)(existing_vpc={"id": vpc.id, "node_subnets": ids}, **zones)
        stack = replace(stack, settings=stack.settings.model_copy(update={"network": network}))
        SparkPlatform("spark", SparkPlatformArgs(stack))

    named = {"zones": ["us-west-2b", "us-west-2c"]} if name == "autoscaler" else {}
    resources = plan(stacks[name], lambda: program(named))
    assert one(resources, "eks/cluster:Cluster").inputs["vpcConfig"]["subnetIds"] == ["<b.id>", "<c.id>"]
    platform = json.loads(one(resources, ":ConfigMap", "*teams-spark-team-a").inputs["data"]["platform.json"])
    assert list(platform["offerings"]) == ["us-west-2b", "us-west-2c"]
    for group in select(resources, ":NodeGroup", "*groups*"):
        assert group.inputs["subnetIds"] == [f"<{group.name[-1]}.id>"]
    if named:
        with pytest.raises(UserError, match="list the subnets' zones"):
            plan(stacks[name], lambda: program({}))
        with pytest.raises(UserError, match="the node subnets are in us-west-2b, us-west-2c"):
            plan(stacks[name], lambda: program({"zones": ["us-west-2a", "us-west-2b"]}))


def test_an_output_in_another_setting_is_explained(stacks):
    def program():
        with pytest.raises(ValidationError, match="must be known before anything is created"):
            Quota(cpu=pulumi.Output.from_input(8), memory="8Gi")
        aws.ec2.Vpc("reached")

    assert one(plan(stacks["dev"], program), ":Vpc")


def test_a_cluster_and_a_bucket_need_no_stack(stacks):
    def program():
        cloud = Cloud.discover("alone")
        network = NetworkRef("vpc-1", ["10.0.0.0/16"], ["subnet-a", "subnet-b"], ["subnet-c"])
        cluster = Cluster("c", ClusterArgs(cloud, ClusterSettings(version="1.36"), network))
        Storage("s", StorageArgs(cloud, Settings()))
        aws.ec2.SecurityGroup("db", description=cluster.security_group_id)

    resources = plan(stacks["dev"], program)
    assert one(resources, ":NodeGroup").inputs["subnetIds"] == ["subnet-c"]
    assert one(resources, ":Bucket").inputs["bucketPrefix"] == "alone-"


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("SparkPlatform('s', SparkPlatformArgs(stack))", False),
        ("SparkPlatform('s', SparkPlatformArgs(stack=current_stack(Path())))", False),
        ("stack = replace(stack, region='x')\nSparkPlatform('s', SparkPlatformArgs(stack))", True),
        ("SparkPlatform('s', SparkPlatformArgs(replace(stack, region='x')))", True),
    ],
)
def test_only_a_program_that_changes_its_stack_is_run_for_check(project, text, runs):
    (project / "__main__.py").write_text(HEAD + text)
    assert builds_own_stack(project) is runs


def test_check_reads_settings_that_are_of_the_programs_own_classes(project, cli):
    program = """
from sparkeks.model.settings import Quota, Settings, TeamSettings
class SmallTeam(TeamSettings):
    quota: Quota = Quota(cpu=2, memory="64Gi")
SparkPlatform("s", SparkPlatformArgs(replace(stack, settings=Settings(teams={"small": SmallTeam()}))))
"""
    (project / "__main__.py").write_text(HEAD + program)
    checked = json.loads(cli("check", "s3://code/etl.py", "--json", cwd=project).stdout)
    assert [each["code"] for each in checked["findings"] if each["severity"] == "error"] == ["over-quota"]


def test_plan_takes_the_region_of_an_explicit_provider(project, cli):
    provider = "opts = pulumi.ResourceOptions(providers=[aws.Provider('eu', region='eu-west-1')])\n"
    platform = "SparkPlatform('s', SparkPlatformArgs(replace(stack, region='eu-west-1'), login={}), opts)"
    (project / "__main__.py").write_text(HEAD + provider + "print('hello')\n" + platform)
    printed = json.loads(cli("plan", "--json", cwd=project).stdout)
    zones = {each["inputs"]["availabilityZone"] for each in printed["resources"] if each["type"].endswith(":Subnet")}
    assert (zones, printed["platform"]["region"]) == ({"eu-west-1a", "eu-west-1b"}, "eu-west-1")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("aws.ec2.get_subnets(tags={'a': 'b'}).ids[0]", "the lookup aws.ec2.getSubnets"),
        (
            "pulumi.export('a', pulumi.StackReference('acme/net/dev').require_output('vpc'))",
            "StackReference acme/net/dev",
        ),
    ],
)
def test_plan_explains_what_it_cannot_answer(project, line, named):
    (project / "__main__.py").write_text(HEAD + line)
    with pytest.raises(UserError, match=f"cannot answer .*{named}.*\n.*pulumi preview"):
        plan_program(project, "dev")


def test_a_lookup_of_text_gets_placeholders_and_a_note(project):
    (project / "__main__.py").write_text(
        HEAD + "aws.s3.Bucket('b', tags={'k': aws.kms.get_alias(name='alias/a').target_key_arn})"
    )
    planned = plan_program(project, "dev")
    assert one(planned.resources, ":Bucket").inputs["tags"] == {"k": "<getAlias.targetKeyArn>"}
    assert "aws.kms.getAlias" in planned.findings[0].message


def test_the_package_exports_each_documented_name_from_its_module(root):
    paths = json.loads((root / "tests/release/v2/api.json").read_text())
    documented = [path.removesuffix(".discover") for path in paths if path.startswith("sparkeks.components.")]
    exported = {name: getattr(components, name) for name in components.__all__}
    assert {path.partition(":")[2]: surface.resolve(path) for path in documented}.items() <= exported.items()
