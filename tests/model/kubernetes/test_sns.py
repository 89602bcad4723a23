"""`alerts.snsTopic`: the chart's values, the role, and delivery by the real Alertmanager to an emulated SNS."""

import json
from contextlib import suppress

import boto3
import pytest
import requests
import yaml
from moto.server import ThreadedMotoServer

from sparkeks.model.aws.iam import Scope
from sparkeks.model.kubernetes import monitoring
from sparkeks.model.kubernetes.common import merge
from sparkeks.model.rules import check_stack
from sparkeks.sandbox.process import wait_until
from tests.components.graph import allows, statements
from tests.model.kubernetes.support import changed, free_port, program, running
from tests.model.kubernetes.test_components import ASSOCIATION, Graph

# In another region and account than the stack.
TOPIC = "arn:aws:sns:eu-west-1:123456789012:alerts"
KEY = "arn:aws:kms:eu-west-1:123456789012:key/1"


@pytest.fixture(scope="module")
def stack(stacks):
    return changed(stacks["prod"], alerts={"snsTopic": TOPIC})


def config_of(stack):
    return monitoring.prometheus_stack_values(stack)["alertmanager"].get("config")


def test_without_a_topic_the_charts_configuration_stays_and_there_is_no_role(stacks):
    assert config_of(stacks["prod"]) is None
    accounts = {association.inputs["serviceAccount"] for association in Graph(stacks["prod"]).of(ASSOCIATION)}
    assert accounts and monitoring.ALERTMANAGER_ACCOUNT not in accounts


def test_requests_are_signed_for_the_topics_region(stack):
    (publish,) = config_of(stack)["receivers"][1]["sns_configs"]
    assert (publish["topic_arn"], publish["sigv4"]["region"]) == (TOPIC, "eu-west-1")


def test_alertmanager_has_its_role_before_it_starts_and_may_publish_only_to_the_topic(stack):
    graph = Graph(stack)
    (ours,) = (a for a in graph.of(ASSOCIATION) if a.inputs["serviceAccount"] == monitoring.ALERTMANAGER_ACCOUNT)
    release = graph.releases()["kube-prometheus-stack"]
    assert (ours.inputs["namespace"], ours in graph.before(release)) == (release.inputs["namespace"], True)
    (policy,) = (statements(each) for each in graph.of("RolePolicy") if each.name.endswith("-alerts"))
    assert [allows(policy, "sns:Publish", topic) for topic in (TOPIC, f"{TOPIC}-2")] == [True, False]

    def may_use_key(topic):
        context = {"kms:ViaService": "sns.eu-west-1.amazonaws.com", "kms:EncryptionContext:aws:sns:topicArn": topic}
        return allows(policy, "kms:GenerateDataKey", KEY, context)

    assert (may_use_key(TOPIC), may_use_key(f"{TOPIC}-2"), allows(policy, "kms:Decrypt", KEY)) == (True, False, False)


def test_the_policy_passes_the_linter():
    from parliament import analyze_policy_string

    policy = monitoring.publish_statements(Scope("c", "us-west-2", "111122223333", "aws", "amazonaws.com"), TOPIC)
    findings = analyze_policy_string(json.dumps({"Version": "2012-10-17", "Statement": policy})).findings
    assert [(finding.issue, finding.detail) for finding in findings] == []


def own(config):
    return {"charts": {"values": {"kube-prometheus-stack": {"alertmanager": {"config": config}}}}}


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        (own({"receivers": [{"name": "team"}]}), ["receivers"]),
        (own({"route": {"repeat_interval": "1h"}}), []),
        ({"monitoring": {"enabled": False, "managedPrometheus": False}}, ["snsTopic"]),
    ],
    ids=["own-receivers", "own-timing", "monitoring-off"],
)
def test_a_topic_that_would_get_nothing_is_refused(stack, settings, keys):
    assert [problem.path[-1] for problem in check_stack(changed(stack, **settings))] == keys


def test_own_receivers_are_fine_without_a_topic(stacks):
    assert list(check_stack(changed(stacks["prod"], **own({"receivers": [{"name": "team"}]})))) == []


@pytest.mark.parametrize("topic", ["alerts", f"{TOPIC}.fifo", TOPIC.replace(":sns:", ":sqs:")])
def test_what_is_no_standard_topic_is_refused(stacks, topic):
    with pytest.raises(ValueError, match="standard SNS topic"):
        changed(stacks["prod"], alerts={"snsTopic": topic})


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


def test_the_real_alertmanager_publishes_a_failed_job_and_not_the_alert_that_always_fires(stack, aws, tmp_path):
    alertmanager, address = program("prometheus-alertmanager"), f"127.0.0.1:{free_port()}"
    topic = boto3.resource("sns", "eu-west-1", endpoint_url=aws).create_topic(Name="alerts")
    inbox = boto3.resource("sqs", "eu-west-1", endpoint_url=aws).create_queue(QueueName="inbox")
    topic.subscribe(Protocol="sqs", Endpoint=inbox.attributes["QueueArn"])
    config = merge(config_of(stack), {"route": {"group_wait": "0s"}})
    config["receivers"][1]["sns_configs"][0]["api_url"] = aws
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    flags = ["--config.file=config.yaml", "--storage.path=.", f"--web.listen-address={address}"]
    text = {"summary": "a/etl has failed", "description": "Ask doctor."}
    alerts = [
        {"labels": {"alertname": name, "namespace": "a"}, "annotations": text} for name in ("Watchdog", "JobFailed")
    ]
    received = []

    def posted():
        with suppress(requests.ConnectionError):
            return requests.post(f"http://{address}/api/v2/alerts", json=alerts).ok

    def delivered():
        received.extend(json.loads(message.body) for message in inbox.receive_messages(MaxNumberOfMessages=10))
        return received

    with running([alertmanager, *flags, "--cluster.listen-address="], cwd=tmp_path):
        wait_until(posted, 60, "Alertmanager to start")
        wait_until(delivered, 60, "the alert to arrive")
        routed = requests.get(f"http://{address}/api/v2/alerts").json()
    assert {alert["labels"]["alertname"]: alert["receivers"] for alert in routed} == {
        "Watchdog": [{"name": "null"}],
        "JobFailed": [{"name": "sns"}],
    }
    assert [(each["Subject"], each["Message"]) for each in received] == [
        (f"{stack.cluster_name}: JobFailed", "a/etl has failed. Ask doctor.\n")
    ]
