"""Comet in real pods."""

import json
import re

from tests.e2e.examples import run_as_checked
from tests.e2e.steps import SCRIPTS, SMALL, TEAM, eventually, result


def test_the_example_has_the_pods_that_check_gives_and_runs_mostly_natively(dev):
    log, _ = run_as_checked(dev, "examples/comet.yaml")
    cents = [[n % 997 for n in range(200_000) if n % 40 % 3 == region] for region in range(3)]
    assert re.findall(r"^region-\d: (\d+) sales, (\d+)", log, re.MULTILINE) == [
        (str(len(each)), str(sum(each))) for each in cents
    ]
    summary = dev.aws.client("s3").get_object(Bucket=dev.outputs["bucketName"], Key=f"teams/{TEAM}/data/sales/_SUCCESS")
    assert b'"magic"' in summary["Body"].read()
    report = json.loads(dev.sparkeks("report", "comet", "--json").stdout)
    print(dev.sparkeks("report", "comet").stdout)
    assert report["native_share"] > 0 and report["fallback_reasons"] and report["worth_trying"] is None


def test_old_dates_and_table_formats_read_as_in_spark(dev):
    flags = (
        "--engine",
        "comet",
        *(f"--conf=spark.dynamicAllocation.{each}" for each in ("enabled=true", "maxExecutors=1")),
    )
    found = json.loads(result(dev.submit(SCRIPTS / "native.py", *SMALL, *flags, "--", dev.new_folder())))
    print(found)
    # Once Comet reads this as Spark does, OldDates.java can go.
    assert found.pop("native_dates") == [[["1001-01-07"]], ["CometNativeScan"]]
    assert found == {
        "numbers": [[[1]], ["CometNativeScan"]],
        "dates": [[["1001-01-01"]], ["FileScan"]],
        "timestamps": [[["1001-01-01 01:02:03"]], ["FileScan"]],
        "iceberg": [[[36]], ["CometIcebergNativeScan", "IcebergScan"]],
        "delta": [[[36]], ["FileScan"]],
    }


def test_a_decommissioned_executor_hands_over_its_shuffle(dev):
    flags = ("--executors", 2, "--name", "lose", "--engine", "comet", "--detach")
    dev.submit(SCRIPTS / "lose_an_executor.py", *SMALL, *flags, "--", dev.new_folder())
    eventually(lambda: "SHUFFLED" in dev.kubectl("logs", "lose-driver", "-n", TEAM, check=False).stdout)
    dev.kubectl("delete", "pod", "-n", TEAM, "-l", "spark-exec-id=1")
    eventually(lambda: dev.state("lose") in ("COMPLETED", "FAILED"))
    found = json.loads(result(dev.kubectl("logs", "lose-driver", "-n", TEAM)))
    assert found == {"same": True, "tasks": 2, "native": True}
