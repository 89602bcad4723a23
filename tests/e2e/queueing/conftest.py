import pytest

from tests.e2e.queueing.usage import QUOTA, TEAMS
from tests.e2e.sandboxes import deployment

STACK = f"""
config:
  aws:region: us-west-2
  sparkeks:runtimes: ["4.1"]
  sparkeks:teams:
    {TEAMS[0]}: {{quota: {{cpu: {QUOTA["cpu"]}, memory: 64Gi, gpus: {QUOTA["gpus"]}}}, guaranteed: {{gpus: 1}}}}
    {TEAMS[1]}: {{quota: {{cpu: {QUOTA["cpu"]}, memory: 64Gi, gpus: {QUOTA["gpus"]}}}}}
  sparkeks:jobs: {{keepFinishedDays: 7}}
  sparkeks:alerts: {{snsTopic: "arn:aws:sns:us-west-2:123456789012:alerts"}}
  sparkeks:storage: {{deleteOnDestroy: true}}
"""


@pytest.fixture(scope="package")
def deployed():
    """Two small teams, whose GPU quotas together exceed the GPU pool's limit of 3."""
    with deployment("queue", "dev", reuse=True) as made:
        (made.project / "stacks/Pulumi.dev.yaml").write_text(STACK)
        pool = made.project / "nodepools/gpu.yaml"
        pool.write_text(pool.read_text().replace("gpus: 16", "gpus: 3"))
        made.up()
        yield made


@pytest.fixture
def dev(deployed):
    yield deployed
    deployed.kubectl("delete", "scheduledsparkapplications,sparkapplications", "--all", "--all-namespaces")
    deployed.kubectl("delete", "configmap", "sandbox", "-n", "kube-system", "--ignore-not-found")
    deployed.kubectl("scale", "deployment/dispatcher", "-n", "sparkeks-system", "--replicas=1")
