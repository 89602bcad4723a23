"""The account is moto's. It has few quotas, no EKS versions or AMIs and no default key, so those are stubbed."""

import base64
import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import boto3
import httpx2 as httpx
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from botocore.parsers import ResponseParserError
from botocore.stub import Stubber
from moto import mock_aws
from typer.testing import CliRunner

from sparkeks.base import names
from sparkeks.cli.main import app
from sparkeks.model import pins
from sparkeks.model.settings import ExistingVpc
from sparkeks.preflight import registries
from sparkeks.preflight.account import Account
from sparkeks.preflight.checks import preflight, run_check
from sparkeks.providers.databases import RELEASED, TEAM
from tests.model.kubernetes.support import changed

STANDARD, G_ON_DEMAND, G_SPOT = "L-1216C47A", "L-DB2E81BA", "L-3819A6DF"


def version(name, days_left, status="STANDARD_SUPPORT"):
    end = datetime.now(UTC) + timedelta(days=days_left)
    return {"clusterVersion": name, "endOfStandardSupportDate": end, "versionStatus": status}


@pytest.fixture
def aws(monkeypatch, stacks):
    state = SimpleNamespace(quotas={}, denied=set(), calls=[], key="alias/aws/ebs", plan=None, absent_tags=[])
    call = BaseClient._make_api_call

    def answer(client, operation, request):
        state.calls.append((operation, client.meta.region_name))
        if operation in state.denied:
            raise ClientError({"Error": {"Code": "AccessDeniedException"}}, operation)
        if operation == "GetServiceQuota":
            return {"Quota": {"Value": float(state.quotas.get(request["QuotaCode"], 5000))}}
        if operation == "DescribeClusterVersions":
            return {"clusterVersions": [version(stacks["dev"].settings.cluster.version, 300)]}
        if operation == "GetAccountPlanState":
            if not state.plan:
                raise ClientError({"Error": {"Code": "ResourceNotFoundException"}}, operation)
            return {"accountPlanType": state.plan}
        if operation == "DescribePullThroughCacheRules":
            return {
                "pullThroughCacheRules": [
                    {"ecrRepositoryPrefix": "cache/public.ecr.aws", "upstreamRegistryUrl": "public.ecr.aws"}
                ]
            }
        if operation == "GetEbsDefaultKmsKeyId":
            return {"KmsKeyId": state.key}
        if operation == "GetParameter" and request["Name"].endswith(f"-{pins.KUBERNETES}-{pins.AMI_RELEASE}/image_id"):
            return {"Parameter": {"Value": "ami-12345678"}}
        return call(client, operation, request)

    def registry(request):
        if request.url.path == "/token/":
            return httpx.Response(200, json={"token": request.url.params["scope"]})
        if request.headers.get("Authorization") != "Bearer aws":
            challenge = f'Bearer realm="https://{request.url.host}/token/",service="{request.url.host}",scope="aws"'
            return httpx.Response(401, headers={"WWW-Authenticate": challenge})
        return httpx.Response(404 if request.url.path.rpartition("/")[2] in state.absent_tags else 200)

    monkeypatch.setattr(registries, "http_client", lambda: httpx.Client(transport=httpx.MockTransport(registry)))
    monkeypatch.setattr(BaseClient, "_make_api_call", answer)
    monkeypatch.setattr("shutil.which", lambda name: name)
    with mock_aws():
        state.ec2 = boto3.client("ec2", "us-west-2")
        yield state


def found(name, stack):
    return [(finding.severity, finding.message) for finding in run_check(name, Account(stack)).findings]


def ours(kind, stack, **more):
    tags = [{"Key": key, "Value": value} for key, value in {names.CLUSTER_TAG: stack.cluster_name, **more}.items()]
    return {"TagSpecifications": [{"ResourceType": kind, "Tags": tags}]}


def with_network(stack, **changes):
    network = stack.settings.network.model_copy(update=changes)
    return replace(stack, settings=stack.settings.model_copy(update={"network": network}))


def test_a_ready_account_passes_in_the_stacks_region_and_nothing_is_changed(aws, root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    result = CliRunner().invoke(app, ["preflight", "--json"])
    report = json.loads(result.stdout)
    assert (result.exit_code, {check["status"] for check in report["checks"]}) == (0, {"ok"})
    assert "spot-role" in {finding["code"] for finding in report["findings"]}
    assert all(operation.startswith(("Get", "Describe")) for operation, _ in aws.calls)
    assert {region for operation, region in aws.calls if operation not in ("GetRole", "GetAccountPlanState")} == {
        "us-west-2"
    }


def test_denied_calls_are_neither_passes_nor_failures(aws, stacks):
    aws.denied = {"GetServiceQuota", "GetRole", "DescribeInstanceTypeOfferings"}
    outcomes = list(preflight(stacks["dev"]))
    unknown = {outcome.name for outcome in outcomes if outcome.status == "unknown"}
    assert unknown == {"zones", "vCPU quotas", "VPC quota", "Elastic IP quota", "CodeBuild quota", "spot role"}
    assert all(finding.message.startswith("could not check") for o in outcomes for finding in o.findings)


def test_a_reply_that_is_not_awss_fails_only_its_check(aws, stacks, monkeypatch):
    def garbled(*_):
        raise ResponseParserError("invalid XML received")

    monkeypatch.setattr(BaseClient, "_make_api_call", garbled)
    assert run_check("spot role", Account(stacks["dev"])).status == "unknown"


def test_without_credentials_the_local_checks_still_run(stacks):
    outcomes = list(preflight(replace(stacks["prod"], aws={"profile": "absent"})))
    assert [outcome.name for outcome in outcomes] == ["tools", "sample values", "Docker login", "identity"]
    assert "absent" in outcomes[-1].findings[0].message


def test_samples_are_found_with_their_lines(stacks, root):
    findings = run_check("sample values", Account(stacks["prod"])).findings
    lines = [(root / finding.file).read_text().splitlines()[finding.line - 1] for finding in findings]
    assert ["203.0.113" in lines[0], "example.com" in lines[1]] == [True, True]


def test_a_missing_tool_is_named(stacks, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name != "aws")
    assert [(severity, message.split()[0]) for severity, message in found("tools", stacks["dev"])] == [("error", "aws")]


def test_a_zero_gpu_quota_is_a_warning_that_names_it(aws, stacks):
    aws.quotas = {G_ON_DEMAND: 0, G_SPOT: 0}
    findings = run_check("vCPU quotas", Account(stacks["dev"])).findings
    assert [finding.severity for finding in findings] == ["warning", "warning"]
    for finding, code in zip(findings, (G_ON_DEMAND, G_SPOT), strict=True):
        assert code in finding.fix
        assert finding.message.endswith("node can start in gpu")


def test_other_instances_count_against_the_quota_and_the_stacks_own_do_not(aws, stacks):
    stack = stacks["dev"]
    aws.quotas = {STANDARD: 64}
    launch = {"ImageId": "ami-12345678", "InstanceType": "m5.16xlarge", "MinCount": 1, "MaxCount": 1}
    aws.ec2.run_instances(**launch, **ours("instance", stack))
    assert [severity for severity, _ in found("vCPU quotas", stack)] == ["note"]
    aws.ec2.run_instances(**launch)
    ((severity, message),) = found("vCPU quotas", stack)
    assert (severity, "other instances use 64, and the system nodes alone need" in message) == ("error", True)


def test_room_for_a_vpc_addresses_and_a_build(aws, stacks):
    aws.quotas = {"L-F678F1CE": 2, "L-0263D0A3": 3, "L-9D07B6EF": 0}
    aws.ec2.create_vpc(CidrBlock="10.1.0.0/16", **ours("vpc", stacks["dev"]))
    aws.ec2.allocate_address()
    assert found("VPC quota", stacks["dev"]) == found("Elastic IP quota", stacks["dev"]) == []
    for name in ("VPC quota", "Elastic IP quota", "CodeBuild quota"):
        assert [severity for severity, _ in found(name, stacks["prod"])] == ["error"]


def test_a_deployed_stack_keeps_its_zones(aws, stacks):
    recorded = {names.ZONES_TAG: "us-west-2b us-west-2c"}
    aws.ec2.create_vpc(CidrBlock="10.1.0.0/16", **ours("vpc", stacks["dev"], **recorded))
    assert run_check("zones", Account(stacks["dev"])).details == ["us-west-2b, us-west-2c"]


def test_an_unusable_zone_is_refused(aws, stacks):
    stack = with_network(stacks["dev"], zones=("us-west-2a", "us-west-2z"))
    assert found("zones", stack)[0][1].startswith("cannot use us-west-2z")


def test_offerings_are_read_to_the_last_page(stacks):
    account, zones = Account(with_network(stacks["dev"], zones=("us-west-2a", "us-west-2b"))), ("a", "b", "c")
    listed = [{"ZoneName": f"us-west-2{z}", "ZoneId": z, "ZoneType": "availability-zone"} for z in zones]
    types = {i.name for pool in account.stack.pools if not pool.has_gpus for i in pool.instance_types}
    types.add(account.stack.settings.cluster.system_nodes.instance_type)
    pages = [[(name, zone) for name in types] for zone in "ab"] + [[], [("g6.xlarge", "c")]]
    with Stubber(account.client("ec2")) as ec2:
        ec2.add_response("describe_availability_zones", {"AvailabilityZones": listed})
        for number, page in enumerate(pages, 1):
            offers = [{"InstanceType": name, "Location": f"us-west-2{zone}"} for name, zone in page]
            more = {"NextToken": str(number)} if number < len(pages) else {}
            ec2.add_response("describe_instance_type_offerings", {"InstanceTypeOfferings": offers, **more})
        ec2.add_response("describe_vpcs", {"Vpcs": []})
        (finding,) = run_check("zones", account).findings
    assert finding.message.startswith("pool gpu cannot launch any node")
    assert finding.fix.endswith("one of the zones us-west-2c")


@pytest.mark.parametrize(
    ("days_left", "status", "said"),
    [
        (300, "STANDARD_SUPPORT", None),
        (30, "STANDARD_SUPPORT", " ends on "),
        (-30, "EXTENDED_SUPPORT", " ended on "),
        (-400, "UNSUPPORTED", "does not offer"),
    ],
)
def test_the_versions_support_is_read_from_a_later_page(stacks, days_left, status, said):
    account = Account(stacks["dev"])
    with Stubber(account.client("eks")) as eks:
        eks.add_response("describe_cluster_versions", {"clusterVersions": [version("1.99", 900)], "nextToken": "2"})
        wanted = version(account.stack.settings.cluster.version, days_left, status)
        eks.add_response("describe_cluster_versions", {"clusterVersions": [wanted]})
        findings = run_check("Kubernetes version", account).findings
    assert [said in finding.message for finding in findings] == ([True] if said else [])


def test_a_quota_without_a_value_of_its_own_has_the_default(stacks):
    account = Account(stacks["dev"])
    with Stubber(account.client("service-quotas")) as quotas:
        quotas.add_client_error("get_service_quota", "NoSuchResourceException")
        quotas.add_response("get_aws_default_service_quota", {"Quota": {"Value": 1.0}})
        assert run_check("CodeBuild quota", account).details == ["1 at once"]


def test_an_existing_vpc_is_examined_until_it_is_sound(aws, stacks):
    ec2 = aws.ec2
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]

    def subnet(cidr, zone):
        return ec2.create_subnet(VpcId=vpc, CidrBlock=cidr, AvailabilityZone=f"us-west-2{zone}")["Subnet"]["SubnetId"]

    def examine(*subnets):
        stack = with_network(stacks["dev"], existing_vpc=ExistingVpc(id=vpc, nodeSubnets=subnets))
        return " ".join(message for _, message in found("existing VPC", stack))

    first, small, second = subnet("10.0.0.0/20", "a"), subnet("10.0.16.0/24", "a"), subnet("10.0.32.0/20", "b")
    said = examine(first, small, "subnet-0abc")
    for part in ("enableDnsHostnames off", "no default route", "15 nodes", "no subnet-0abc", "are in us-west-2a"):
        assert part in said

    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    table = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["RouteTables"][0]["RouteTableId"]
    nat = ec2.create_nat_gateway(SubnetId=small)["NatGateway"]["NatGatewayId"]
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=nat)
    assert examine(first, second) == ""
    stack = with_network(stacks["dev"], existing_vpc=ExistingVpc(id=vpc, nodeSubnets=(second, first)))
    assert run_check("zones", Account(stack)).details == ["us-west-2a, us-west-2b"]

    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.delete_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0")
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    for id_ in (first, second):
        ec2.modify_subnet_attribute(SubnetId=id_, MapPublicIpOnLaunch={"Value": True})
    assert "no public IP address" in examine(first, second)
    groups = with_network(stacks["autoscaler"], existing_vpc=stack.settings.network.existing_vpc)
    assert found("existing VPC", groups) == []


def test_an_ami_release_that_predates_the_kubernetes_version_is_an_error(aws, stacks):
    settings = stacks["dev"].settings
    newer = settings.model_copy(update={"cluster": settings.cluster.model_copy(update={"version": "1.99"})})
    assert found("node image", stacks["dev"]) == []
    assert [severity for severity, _ in found("node image", replace(stacks["dev"], settings=newer))] == ["error"]


def test_a_default_volume_key_of_the_accounts_own_is_a_warning(aws, stacks):
    assert found("volume key", stacks["dev"]) == []
    aws.key = boto3.client("kms", "us-west-2").create_key()["KeyMetadata"]["Arn"]
    ((severity, message),) = found("volume key", stacks["dev"])
    assert (severity, aws.key in message) == ("warning", True)


@pytest.mark.parametrize(
    ("config", "severities"),
    [
        ({"assumeRoles": [{"roleArn": "a"}]}, []),
        ({"assumeRoles": [{"roleArn": "a"}, {"roleArn": "b"}]}, ["warning"]),
        ({"assumeRoles": [{"roleArn": "a", "externalId": "x"}]}, ["error"]),
        ({"assumeRoleWithWebIdentity": {"roleArn": "a"}}, ["error"]),
    ],
)
def test_roles_that_the_kubeconfig_cannot_assume_are_reported(stacks, config, severities):
    assert [severity for severity, _ in found("assumed roles", replace(stacks["dev"], aws=config))] == severities


def test_a_database_that_is_in_the_way_kept_or_missing_is_reported(aws, stacks):
    stack = changed(stacks["prod"], teams={"spark-team-a": {"databases": [{"name": "sales"}]}})
    glue, marks = boto3.client("glue", "us-west-2"), {names.CLUSTER_TAG: stack.cluster_name, RELEASED: "true"}
    for team in stack.teams:
        glue.create_database(DatabaseInput={"Name": team.database, "Parameters": {**marks, TEAM: "spark-team-a"}})
    missing, kept, taken = found("Glue databases", stack)
    assert (missing[0], kept[0], taken[0]) == ("warning", "note", "error")
    assert "sparkeks_prod_spark_team_b already exists" in taken[1]


def test_an_own_database_that_is_foreign_moving_or_given_up_is_reported(aws, stacks):
    team = {"ownDatabases": ["empty", "filled", "foreign", "new", "ours"], "databases": [{"name": "unowned"}]}
    stack, glue = changed(stacks["prod"], teams={"spark-team-a": team}), boto3.client("glue", "us-west-2")
    for name, owner in {"empty": "old", "filled": "old", "ours": "spark-team-a", "unowned": "old"}.items():
        marks = {names.CLUSTER_TAG: stack.cluster_name, TEAM: owner}
        location = f"s3://data/teams/{owner}/data/databases/{name}.db"
        glue.create_database(DatabaseInput={"Name": name, "LocationUri": location, "Parameters": marks})
    glue.create_database(DatabaseInput={"Name": "foreign"})
    storage = {"Location": "s3://data/teams/old/data/databases/filled.db/t"}
    glue.create_table(DatabaseName="filled", TableInput={"Name": "t", "StorageDescriptor": storage})
    empty, filled, foreign, unowned = run_check("Glue databases", Account(stack)).findings
    assert [each.severity for each in (empty, filled, foreign, unowned)] == ["note", "error", "error", "warning"]
    assert "{name: data, prefix: teams/old/data/databases/filled.db, access: write}" in filled.fix
    assert "sparkeks:teams.spark-team-a.databases" in foreign.fix


def test_lake_formation_that_governs_new_tables_is_a_warning(aws, stacks):
    assert found("Lake Formation", stacks["dev"]) == []
    governed = {"CreateDatabaseDefaultPermissions": [], "CreateTableDefaultPermissions": []}
    boto3.client("lakeformation", "us-west-2").put_data_lake_settings(DataLakeSettings=governed)
    assert [severity for severity, _ in found("Lake Formation", stacks["dev"])] == ["warning"]


def test_a_teams_policies_must_exist_in_this_account_and_fit_its_quota(aws, stacks):
    arns = [f"arn:aws:iam::123456789012:policy/p{n}" for n in range(10)] + ["arn:aws:iam::999988887777:policy/p"]
    document = json.dumps({"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}})
    for n in range(9):
        boto3.client("iam").create_policy(PolicyName=f"p{n}", PolicyDocument=document)
    quota, absent, foreign = found("role policies", changed(stacks["dev"], teams={"spark-team-a": {"policies": arns}}))
    assert "needs 11 managed policies, and the account allows 10" in quota[1]
    assert ("no policy" in absent[1], "another account" in foreign[1]) == (True, True)


@pytest.mark.parametrize(("plan", "status"), [("FREE", "error"), ("PAID", "ok"), (None, "ok")])
def test_only_a_free_plan_account_is_refused(aws, stacks, plan, status):
    aws.plan = plan
    assert run_check("account plan", Account(stacks["dev"])).status == status


@pytest.mark.parametrize("in_keychain", [False, True])
@pytest.mark.parametrize(("hours_left", "status"), [(-1, "error"), (11, "ok")])
def test_a_stale_docker_login_is_found(stacks, tmp_path, monkeypatch, in_keychain, hours_left, status):
    token = base64.b64encode(json.dumps({"payload": "x", "expiration": time.time() + 3600 * hours_left}).encode())
    entry = {} if in_keychain else {"auth": base64.b64encode(b"AWS:" + token).decode()}
    (tmp_path / "config.json").write_text(json.dumps({"auths": {"public.ecr.aws": entry}, "credsStore": "chain"}))
    (helper := tmp_path / "docker-credential-chain").write_text(
        f"""#!/bin/sh\necho '{{"Secret": "{token.decode()}"}}'\n"""
    )
    helper.chmod(0o755)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run_check("Docker login", Account(stacks["dev"])).status == status
    assert found("Docker login", stacks["autoscaler"]) == []


@pytest.mark.parametrize("mirror", [None, "123456789012.dkr.ecr.us-west-2.amazonaws.com/cache"])
def test_a_base_image_that_does_not_exist_is_named_also_behind_a_pull_through_cache(aws, stacks, mirror):
    stack = changed(stacks["dev"], image={"mirror": mirror})
    assert found("base images", stack) == []
    aws.absent_tags = [stack.runtime.base_image.rpartition(":")[2]]
    ((severity, message),) = found("base images", stack)
    assert (severity, stack.runtime.base_image in message) == ("error", True)


def test_a_pools_ami_must_exist_and_suit_its_nodes(aws, stacks):
    image = next(i for i in aws.ec2.describe_images(Owners=["amazon"])["Images"] if i["Architecture"] == "x86_64")
    pools = {"graviton-memory": {"ami": image["ImageId"]}, "gpu": {"ami": "ami-0123456789abcdef0"}}
    messages = [message for _, message in found("pool AMIs", changed(stacks["dev"], pools=pools).completed())]
    assert ["is for amd64" in messages[0], "is not available" in messages[1]] == [True, True]


def test_the_stacks_own_key_must_be_usable(aws, stacks):
    kms = boto3.client("kms", "us-west-2")
    arn = kms.create_key()["KeyMetadata"]["Arn"]
    stack = changed(stacks["dev"], storage={"kmsKey": arn})
    assert found("volume key", stack) == []
    kms.disable_key(KeyId=arn)
    assert found("volume key", stack) == [("error", f"the key {arn} is Disabled")]
