"""One life of the prod stack. It starts with an `up` that is cancelled, and ends with a destroy during a job."""

import os
import signal
import subprocess
from unittest import mock

import pytest

from sparkeks.base import names
from tests.components.planted import alive, plant
from tests.e2e.sandboxes import deployment
from tests.e2e.steps import QUIET, TEAM, WAIT, eventually, job, role

CLAIM = "spark.kubernetes.executor.volumes.persistentVolumeClaim.spark-local-dir-1"
SCRATCH = {f"{CLAIM}.options.claimName": "OnDemand", f"{CLAIM}.options.sizeLimit": "5Gi", f"{CLAIM}.mount.path": "/s"}


@pytest.fixture(scope="package")
def prod():
    with deployment("prod", "prod", runtimes=("4.1", "3.5")) as made:
        cancel_an_up(made)
        made.refused = made.sparkeks("submit", "examples/pi.yaml", check=False)
        made.up()
        yield made
        destroy_ends_a_job_takes_only_its_own_leftovers_and_keeps_the_data(made)


def cancel_an_up(prod):
    command, eks = ["pulumi", "up", "--stack", prod.name, *QUIET], prod.aws.client("eks")
    with subprocess.Popen(command, cwd=prod.project, stdout=subprocess.DEVNULL) as first:
        eventually(lambda: eks.list_clusters()["clusters"] or first.poll() is not None, 900)
        first.send_signal(signal.SIGINT)
    assert first.returncode != 0


def destroy_ends_a_job_takes_only_its_own_leftovers_and_keeps_the_data(prod):
    ec2, s3, cluster = prod.aws.client("ec2"), prod.aws.client("s3"), prod.stack.cluster_name
    prod.submit(job("busy", WAIT, sparkConf=SCRATCH), "--detach")
    eventually(lambda: any(role(p) == "executor" and p["status"]["phase"] == "Running" for p in prod.get("pods")))
    data = {"Bucket": prod.outputs["bucketName"], "Key": f"{names.team_prefix(TEAM)}/data/precious"}
    s3.put_object(**data, Body=b"still here")

    def subnet(name, value):
        return ec2.describe_subnets(Filters=[{"Name": name, "Values": [value]}])["Subnets"][0]

    plant(prod.aws, cluster, subnet(f"tag:{names.CLUSTER_TAG}", cluster))
    with_ours = prod.inventory()
    # Its name starts with ours.
    theirs = plant(prod.aws, f"{cluster}-2", subnet("default-for-az", "true"))
    of_the_other = prod.inventory() - with_ours

    with mock.patch.dict(os.environ, AWS_DEFAULT_REGION="eu-west-1", AWS_REGION="eu-west-1"):
        said = prod.destroy().stdout

    assert set(theirs.values()) <= alive(prod.aws)
    kept = {f"s3 {data['Bucket']}", *(f"glue {team.database}" for team in prod.stack.teams)}
    assert prod.inventory() == prod.before | of_the_other | kept
    assert s3.get_object(**data)["Body"].read() == b"still here"
    assert f"Kept s3://{data['Bucket']}" in said
