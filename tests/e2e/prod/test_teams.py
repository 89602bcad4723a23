"""Team A's people and its drivers, against the real API server."""

import json
import re

import pytest

from sparkeks.base import names
from tests.e2e import examples
from tests.e2e.steps import TEAM, job

OTHER = "spark-team-b"
MEMBER = ("--as", "someone", "--as-group", names.team_group(TEAM))
DRIVER = ("--as", f"system:serviceaccount:{TEAM}:{names.SERVICE_ACCOUNT}")


def pod(team=TEAM, labels=None, annotations=None, container=(), **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "trial", "namespace": team, "labels": labels, "annotations": annotations},
        "spec": {"schedulerName": "yunikorn", "containers": [{"name": "main", "image": "none", **dict(container)}]}
        | spec,
    }


def create(prod, who, manifest):
    return prod.kubectl(*who, "create", "--dry-run=server", "-f", "-", stdin=json.dumps(manifest), check=False)


def refusal(done):
    assert done.returncode, done.stdout
    return done.stderr


@pytest.mark.parametrize("who", [MEMBER, DRIVER], ids=["member", "driver"])
@pytest.mark.parametrize("kind", ["pods", "configmaps", "secrets", "sparkapplications"])
def test_the_other_teams_namespace_cannot_be_read(prod, who, kind):
    assert "Forbidden" in refusal(prod.kubectl(*who, "get", kind, "-n", OTHER, check=False))


def test_jobs_and_pods_can_be_created_only_at_home(prod):
    for who, make in (
        (MEMBER, lambda team: job("trial", team=team, type="Python", sparkVersion="4.0.4")),
        (DRIVER, pod),
    ):
        allowed = create(prod, who, make(TEAM))
        assert allowed.returncode == 0, allowed.stderr
        assert "Forbidden" in refusal(create(prod, who, make(OTHER)))


@pytest.mark.parametrize(
    ("manifest", "reason"),
    [
        (pod(labels={"queue": names.queue(OTHER)}), "own queue"),
        (pod(annotations={"yunikorn.apache.org/queue": names.queue(OTHER)}), "own queue"),
        (pod(schedulerName="default-scheduler"), "schedulerName: yunikorn"),
        (pod(nodeName="any"), "nodeName"),
        (pod(container={"securityContext": {"privileged": True}}), "privileged"),
        (pod(volumes=[{"name": "host", "hostPath": {"path": "/data"}}]), "hostPath"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pod_that_would_leave_the_teams_bounds_is_refused(prod, manifest, reason):
    assert reason in refusal(create(prod, DRIVER, manifest))


def test_a_job_cannot_send_the_operator_to_the_other_namespace(prod):
    manifest = job("trial", type="Python", sparkVersion="4.0.4", sparkConf={"spark.kubernetes.namespace": OTHER})
    assert "own namespace" in refusal(create(prod, MEMBER, manifest))


def test_two_executors_get_a_mig_slice_each_and_their_job_a_host_for_its_ui(prod):
    log, pods = examples.run_as_checked(prod, "examples/gpu-mig.yaml")
    assert len(set(re.findall(r"GPU address 0, sees .* MIG \S+ Device 0: \(UUID: (\S+)\)$", log, re.MULTILINE))) == 2
    assert {pod["node"][names.POOL_LABEL] for pod in pods["executor"]} == {"gpu-mig"}
    status = prod.get("sparkapplication", "gpu-mig")["status"]
    (ingress,) = prod.get("ingresses")
    assert ingress["spec"]["rules"][0]["host"] == f"{status['sparkApplicationId']}.spark.example.com"
