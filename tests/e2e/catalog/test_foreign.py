"""Tables that crawlers, Athena and other engines registered, against a Glue that pages and throttles."""

import pytest

from sparkeks.model.runtime import RUNTIMES
from tests.e2e import spark
from tests.e2e.catalog import sides

FILES = {"_SUCCESS": 1, "part": 1}
TEXT = "org.apache.hadoop.mapred.TextInputFormat"
EVENT = ["a", ["x"], "2026-12-01 01:02:03", "1.50", '{"k":1}']
EXPECTED = {
    "crawled_parquet_is_read_changed_and_dropped": [
        [[0], [1], [2]],
        ["kept", "y", "v", {"a": "b"}],
        ["id", "more"],
        FILES,
    ],
    "entries_without_a_type_or_a_serde": [[[3]], FILES],
    "partitions_in_custom_locations": [[[1, 3], [10, 10], [None, 10]], [[10]]],
    "csv_with_a_header": [
        [[1, "a", "1"], [2, "b", "1"], [3, "c", "1"], [4, "d", "2"]],
        [TEXT, TEXT],
        ["id,word", "4,d"],
    ],
    "quoted_csv_with_two_header_lines": [[["1", "a,b"], ["2", "c"]], "int"],
    "crawled_json": [
        [[1, *EVENT], [2, None, None, EVENT[2], None, None], [3, *EVENT]],
        "org.openx.data.jsonserde.JsonSerDe",
    ],
    "json_that_does_not_fit": True,
    "delta_as_athena_registers_it": [[[1], [2], [5]], "DELTA"],
    "hcatalog_json_keeps_the_case_of_map_keys": [[1, 2]],
    "a_managed_table_outside_its_databases_folder_is_renamed": [[3]],
    "unreadable_tables_are_listed_and_dropped": [True, [[0]], FILES],
}
REASONS = {
    "projected": "partition projection",
    "hudi": "is a Hudi table",
    "acid": "Hive ACID",
    "manifests": "lists its files in manifests",
    "footer": "footer lines",
    "grok": "needs the class com.amazonaws.glue.serde.GrokSerDe",
    "postgres": "has no SerDe",
    "dynamo": "has no SerDe",
    "by_position": "by position",
    "athena_view": "dialect of Athena",
}


@pytest.fixture(scope="module", params=RUNTIMES)
def run(request, tmp_path_factory):
    return sides.completed(request.param, tmp_path_factory.mktemp("foreign"), "foreign", emulator=("--throttle", "23"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_table_is_read_as_its_own_engine_reads_it(run, name):
    assert run.results[name] == EXPECTED[name]


@pytest.mark.parametrize("name", REASONS)
def test_a_table_that_would_give_wrong_rows_is_refused_with_the_reason(run, name):
    assert REASONS[name] in run.results[f"read {name}"]["message"]
    assert REASONS[name] in run.results[f"write {name}"]["message"]


def test_dropping_a_database_never_deletes_an_external_tables_files(run):
    message, rows = run.results["a_dropped_database_keeps_external_files"]
    assert ("would delete the files of the external table within" in message, rows) == (True, [[3]])


def test_the_job_was_throttled_and_never_asked_for_a_database_that_iam_would_deny(run):
    assert "ThrottlingException" in {call["error"] for call in run.glue_calls}
    asked = {call["request"].get("DatabaseName") or call["request"].get("Name") for call in run.glue_calls}
    assert asked - {None} == {spark.platform().teams[0].database, "crawled", "around"}


def test_a_query_on_one_day_gets_one_partition_and_a_listing_gets_every_page(tmp_path):
    run = sides.completed("4.1", tmp_path, "one_day", "2500")
    calls = run.glue_calls[run.results["calls_before"] : run.results["calls_after"]]
    assert (run.results["rows"], run.results["listed"]) == (3, 2500)
    assert sum(call["items"] for call in calls if "Partition" in call["action"]) == 1
