import boto3
import pytest
from moto import mock_aws

from sparkeks.model.aws.immutable_settings import fixed_settings
from sparkeks.providers import leftovers, teardown
from sparkeks.providers.guard import GuardProvider
from sparkeks.providers.teardown import GateProvider, NoticeProvider, SweepProvider, TeardownError
from tests.components.planted import alive, plant, plant_volume
from tests.model.kubernetes.support import changed

REGION = "eu-west-1"
PROPS = {"cluster": "ours", "login": {"region": REGION, "account_id": "123456789012"}, "vpc_id": "vpc-ours"}
LOG_GROUP = "/aws/eks/ours/cluster"


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-west-2")
    monkeypatch.setattr(leftovers.time, "sleep", lambda _: None)
    with mock_aws():
        yield boto3.Session(region_name=REGION)


def subnet(aws):
    return aws.client("ec2").describe_subnets()["Subnets"][0]


def cluster(aws):
    config = {"subnetIds": [subnet(aws)["SubnetId"]]}
    aws.client("eks").create_cluster(name="ours", roleArn="arn:aws:iam::123456789012:role/r", resourcesVpcConfig=config)


def test_the_teardown_takes_this_clusters_leftovers_in_its_region_and_no_others(aws, capsys):
    ours, theirs = plant(aws, "ours", subnet(aws)), plant(aws, "ours-2", subnet(aws))
    data = plant_volume(aws, "ours", subnet(aws), {"kubernetes.io/created-for/pv/name": "pvc-1"})
    marked = plant_volume(aws, "ours", subnet(aws), {"sparkeks/scratch-of": "ours", "sparkeks/keep": ""})

    GateProvider().delete("ours", PROPS)
    assert {kind for kind, id_ in ours.items() if id_ not in alive(aws)} == {
        "instance",
        "volume",
        "balancer",
        "classic",
    }
    SweepProvider().delete("ours", PROPS)

    assert not alive(aws) & set(ours.values())
    assert alive(aws) >= {*theirs.values(), data, marked}
    said = capsys.readouterr().err
    assert data in said and marked in said


def test_survivors_are_named_and_the_teardown_can_be_skipped(aws, monkeypatch):
    ec2, made = aws.client("ec2"), plant(aws, "ours", subnet(aws))
    ec2.modify_instance_attribute(InstanceId=made["instance"], DisableApiTermination={"Value": True})
    monkeypatch.setattr(teardown, "TIMEOUT_S", 0)
    with pytest.raises(TeardownError, match=rf"instance {made['instance']}: OperationNotPermitted"):
        GateProvider().delete("ours", PROPS)
    monkeypatch.setenv("SPARKEKS_SKIP_TEARDOWN", "1")
    GateProvider().delete("ours", PROPS)
    assert made["instance"] in alive(aws)


def test_it_waits_for_what_takes_time_to_go():
    rounds, calls = iter([2, 2, 1, 0]), []
    slow = leftovers.Leftover("instance", "i-1", lambda: calls.append(1))
    assert leftovers.remove_all([lambda: iter([slow] * min(1, next(rounds)))], timeout_s=60, pause_s=0) == []
    assert len(calls) == 3


def test_credentials_of_another_account_touch_nothing(aws):
    props = PROPS | {"login": {"region": REGION, "account_id": "999999999999"}}
    with pytest.raises(RuntimeError, match="deployed in AWS account 999999999999"):
        GateProvider().delete("ours", props)
    assumed = {"roles": [{"roleArn": "arn:aws:iam::999999999999:role/deploy"}]}
    GateProvider().delete("ours", props | {"login": props["login"] | assumed})


def test_a_name_that_another_stack_holds_is_neither_taken_nor_swept(aws):
    cluster(aws)
    volume = plant_volume(aws, "ours", subnet(aws), {})
    with pytest.raises(TeardownError, match="already exists"):
        SweepProvider().create(PROPS)
    SweepProvider().delete("ours", PROPS)
    assert volume in alive(aws)


def test_a_log_group_that_eks_made_again_does_not_block_the_next_up(aws):
    logs = aws.client("logs")
    logs.create_log_group(logGroupName=LOG_GROUP)
    SweepProvider().create(PROPS)
    assert logs.describe_log_groups()["logGroups"] == []

    logs.create_log_group(logGroupName=LOG_GROUP)
    logs.put_retention_policy(logGroupName=LOG_GROUP, retentionInDays=365)
    with pytest.raises(TeardownError, match="logs of an earlier cluster"):
        SweepProvider().create(PROPS)
    assert len(logs.describe_log_groups()["logGroups"]) == 1


@pytest.mark.parametrize("provider", [GateProvider, SweepProvider, NoticeProvider])
def test_an_update_never_replaces_and_so_never_tears_down(provider):
    switched = provider().diff("ours", PROPS, PROPS | {"login": {"profile": "other"}, "__provider": "newer"})
    assert switched.changes and not switched.replaces
    assert not provider().diff("ours", PROPS, dict(PROPS)).changes


def test_the_guard_stops_only_changes_that_replace(stacks):
    def failures(stack, zones=("a", "b")):
        old, new = fixed_settings(stacks["dev"], "1", ["a", "b"]), fixed_settings(stack, "1", zones)
        return [failure.reason for failure in GuardProvider().check({"fixed": old}, {"fixed": new}).failures]

    dev = stacks["dev"]
    harmless = {"network": {"natGateways": "per-zone"}, "teams": {"b": {"quota": {"cpu": 1, "memory": "1Gi"}}}}
    assert failures(changed(dev, **harmless)) == []
    (reason,) = failures(changed(dev, network={"cidr": "10.2.0.0/16"}))
    assert reason.startswith(
        "network.cidr cannot change from 10.1.0.0/16 to 10.2.0.0/16: that would replace the subnets"
    )
    assert "from [a, b] to [a, b, c]" in failures(dev, ("a", "b", "c"))[0]
    assert "bucket" in failures(stacks["autoscaler"])[0]
    assert GuardProvider().check({}, {"fixed": fixed_settings(dev, "1", ["a"])}).failures == []
