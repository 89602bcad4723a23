"""Jobs that were written for EMR and Databricks, in real pods on each Spark version."""

import json
import re

import pytest

from sparkeks.model.runtime import RUNTIMES
from tests.e2e.steps import SCRIPTS, SMALL, TEAM

pytestmark = [pytest.mark.runtimes(*RUNTIMES), pytest.mark.parametrize("line", RUNTIMES)]


def in_turn(dev, modules, *flags):
    files = ",".join(str(SCRIPTS / f"{module}.py") for module in modules)
    done = dev.submit(SCRIPTS / "in_turn.py", "--py-files", files, *flags, "--", dev.new_folder(), *modules)
    return dict(zip(modules, re.findall(r"^RESULT (.*)", done.stdout, re.MULTILINE), strict=True))


def test_jobs_from_emr_give_their_results(dev, glue, calls, line):
    modules = ["external_table", "save_as_table", "replace_where", "registered", "overwrite_one_day"]
    found = in_turn(dev, modules, *SMALL, "--spark", line)
    assert "only Delta Lake has the option replaceWhere" in found.pop("replace_where")
    assert json.loads(found.pop("registered")) == {
        "rows": [[1, "a", "2026-12"], [2, "b", "2026-12"]],
        "lines": 3,
        "names_the_setting": True,
    }
    assert found == {"external_table": "3 3", "save_as_table": "3", "overwrite_one_day": "10"}
    bucket = dev.aws.resource("s3").Bucket(dev.outputs["bucketName"])
    kept = bucket.objects.filter(Prefix=f"teams/{TEAM}/data/tables/{glue.database}.db/replaced/")
    assert sorted(re.findall(r"day=(\w)/part", " ".join(each.key for each in kept))) == ["a", "b", "c"]
    made = calls()
    assert made.actions("pods") >= {"s3:PutObject", "s3:DeleteObject", "glue:GetDatabase"}
    assert made.actions("pods") >= {"glue:CreateTable", "glue:GetTable", "glue:DeleteTable"}
    assert made.actions("pods") >= {"glue:GetPartitions", "glue:BatchCreatePartition"}
    assert made.denied_services >= {"s3", "glue"}


def test_a_job_from_databricks_gives_its_result_and_a_wide_join_completes(dev, glue, line):
    sizes = ("--team", TEAM, "--executors", 1, "--cores", 2, "--memory", "2600m")
    delta = ("--conf", "spark.sql.sources.default=delta", "--conf", "spark.databricks.delta.snapshotPartitions=1")
    found = in_turn(dev, ["replace_where", "wide_dimension_join"], *sizes, *delta, "--spark", line)
    assert found["replace_where"] == "3"
    assert int(found["wide_dimension_join"]) > 2 * 10**9


def test_an_overwrite_of_one_day_of_a_hive_table_keeps_the_others(dev, glue, line):
    printed = dev.submit(SCRIPTS / "hive_overwrite.sql", *SMALL, "--spark", line).stdout
    assert re.findall(r"^\|\s*(\d+)\s*\|2026", printed, re.MULTILINE) == ["1", "2", "30"]


def test_an_unknown_variable_stops_the_file_and_pyiceberg_reads_what_the_mended_one_leaves(dev, glue, line):
    flags, script = (*SMALL, "--spark", line, "--var", "day=2026-12-03"), SCRIPTS / "colon_variable.sql"
    refused = dev.submit(script, *flags, check=False)
    assert (refused.returncode, "the prefix var:" in refused.stdout + refused.stderr, glue.names()) == (1, True, [])
    (dev.project / "mended.sql").write_text(script.read_text().replace("${var:day}", "${day}"))
    dev.submit("mended.sql", *flags)
    assert sorted(row["day"] for row in glue.rows("daily")) == ["2026-12-01", "2026-12-02"]
