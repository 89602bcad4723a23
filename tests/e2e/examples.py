"""What the shipped examples must do under either autoscaler."""

import re
from collections import defaultdict

import pyarrow.parquet as pq

from sparkeks.base import names
from tests.e2e.steps import eventually, request


def run_as_checked(deployment, manifest):
    """Runs a job, and compares `check`'s numbers with the pods that Spark made."""
    checked = deployment.check(manifest)
    log, pods = deployment.run_job(manifest)
    for kind in ("driver", "executor"):
        expected = {key: checked[kind][key] for key in ("count", "cpu_millicores", "memory_mib", "gpus")}
        assert [request(pod) for pod in pods[kind]] == [expected] * expected.pop("count"), kind
    return log, pods


def taxi_on_nvme(deployment, folder):
    _, pods = run_as_checked(deployment, "examples/taxi.yaml")
    assert_taxi_result(deployment, "taxi", folder)
    for pod in pods["executor"]:
        assert deployment.stack.catalogue.types[pod["node"][names.INSTANCE_TYPE_LABEL]].nvme_gb
        assert [set(volume) for volume in _scratch(pod)] == [{"name", "emptyDir"}]
    return pods


def taxi_on_ebs(deployment, folder):
    before = _volumes(deployment)
    _, pods = run_as_checked(deployment, "examples/taxi-ebs.yaml")
    assert_taxi_result(deployment, "taxi-ebs", folder)
    claims = {volume["persistentVolumeClaim"]["claimName"] for pod in pods["executor"] for volume in _scratch(pod)}
    assert len(claims) == 2
    eventually(lambda: _volumes(deployment) == before)


def gang(deployment):
    log, pods = run_as_checked(deployment, "examples/gang.yaml")
    assert len(set(re.findall(r"^executor (\d): ", log, re.MULTILINE))) == 3
    assert sorted(map(str, map(request, pods["placeholder"]))) == sorted(
        str(request(pod)) for pod in pods["driver"] + pods["executor"]
    )


def assert_taxi_result(deployment, name, folder):
    """Against the same sums in plain Python."""
    deployment.download(name, folder)
    groups = defaultdict(list)
    for trip in pq.read_table(folder / "trips").to_pylist():
        groups[trip["picked_up"].month, trip["zone"]].append(trip)
    expected = [
        {
            "month": month,
            "zone": zone,
            "trips": len(trips),
            "taxis": len({trip["taxi"] for trip in trips}),
            "revenue_cents": sum(trip["fare_cents"] + trip["tip_cents"] for trip in trips),
            "longest_metres": max(trip["metres"] for trip in trips),
        }
        for (month, zone), trips in sorted(groups.items())
    ]
    assert sum(row["trips"] for row in expected) == 200_000
    summary = pq.read_table(folder / "summary").sort_by([("month", "ascending"), ("zone", "ascending")])
    assert summary.to_pylist() == expected
    # The rename committer leaves this file empty.
    assert '"magic"' in (folder / "summary/_SUCCESS").read_text()


def _scratch(pod):
    return [volume for volume in pod["spec"]["volumes"] if volume["name"].startswith("spark-local-dir-")]


def _volumes(deployment):
    claimed = [{"Name": "tag-key", "Values": ["CSIVolumeName"]}]
    return {volume["VolumeId"] for volume in deployment.aws.client("ec2").describe_volumes(Filters=claimed)["Volumes"]}
