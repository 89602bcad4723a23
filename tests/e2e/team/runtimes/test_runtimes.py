"""Each Spark version in real pods."""

import json
import re

import pytest
import requests

from sparkeks.base import names
from sparkeks.model.runtime import RUNTIMES
from tests.e2e.steps import SCRIPTS, SMALL, TEAM, eventually, result

pytestmark = pytest.mark.runtimes(*RUNTIMES)


def test_pi_runs_on_each_and_one_history_server_reads_them_all(dev):
    for index, line in enumerate(RUNTIMES):
        dev.submit("examples/pi.yaml", "--spark", line, "--name", f"pi-{index}", "--executors", 1, "--detach")
    versions = {}
    for index, runtime in enumerate(RUNTIMES.values()):
        log = dev.sparkeks("logs", f"pi-{index}", "--follow").stdout
        assert "Pi is roughly 3.14" in log
        versions[dev.get("sparkapplication", f"pi-{index}")["status"]["sparkApplicationId"]] = runtime.spark

    with dev.ui("history", "--team", TEAM) as address:
        for app, version in versions.items():
            api = f"{address}/api/v1/applications/{app}"
            eventually(lambda api=api: requests.get(f"{api}/jobs").ok)
            assert requests.get(api).json()["attempts"][0]["appSparkVersion"] == version
            assert {job["status"] for job in requests.get(f"{api}/jobs").json()} == {"SUCCEEDED"}

    # Without its marker, the folder would disappear when these logs expire.
    marker = f"{names.team_prefix(TEAM)}/{names.EVENT_LOG_FOLDER}/"
    listed = dev.aws.client("s3").list_objects_v2(Bucket=dev.outputs["bucketName"], Prefix=marker)
    assert marker in {each["Key"] for each in listed["Contents"]}


@pytest.mark.parametrize(("first", "second"), [("4.1", "3.5"), ("3.5", "4.0"), ("4.0", "4.1")])
def test_a_merged_table_is_read_by_the_next_job_and_by_pyiceberg(dev, glue, calls, first, second):
    for day in (1, 2):
        merged = dev.submit("examples/iceberg-merge.yaml", "--spark", first, "--", day).stdout
        assert f"Merged day {day}: {100 * day} orders" in merged
    read = dev.submit("examples/iceberg-read.yaml", "--spark", second).stdout

    orders = [
        {"id": n, "status": "shipped" if n < 100 and n % 2 == 0 else "placed", "cents": 500 + n * 7 % 1000}
        for n in range(200)
    ]
    assert sorted(glue.rows("orders"), key=lambda row: row["id"]) == orders
    cents = {status: [row["cents"] for row in orders if row["status"] == status] for status in ("placed", "shipped")}
    totals = [(status, str(len(each)), str(sum(each))) for status, each in cents.items()]
    assert re.findall(r"^(\w+): (\d+) orders, (\d+) cents", read, re.MULTILINE) == totals
    assert "Tables: order_totals orders" in read
    assert len(glue.rows("order_totals")) == 2
    # Athena takes no other scheme.
    folder = f"s3://{dev.outputs['bucketName']}/teams/{TEAM}/data/tables/{glue.database}.db"
    assert glue.table("orders").location().startswith(f"{folder}/orders-")
    assert "glue:UpdateTable" in calls().actions("pods")


@pytest.mark.parametrize("line", RUNTIMES)
def test_two_jobs_append_to_one_folder_and_one_delta_table(dev, line):
    folder, both = dev.new_folder(), ("first", "second")
    for name in both:
        dev.submit(
            SCRIPTS / "append_together.py", *SMALL, "--spark", line, "--name", name, "--detach", "--", folder, name
        )
    for name in both:
        found = json.loads(result(dev.sparkeks("logs", name, "--follow")))
        assert found == {"files": dict.fromkeys(both, 400), "delta": dict.fromkeys(both, 30)}
