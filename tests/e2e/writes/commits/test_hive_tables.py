"""Tables of Spark's own catalog on S3, and overwrites that would delete all of a team's tables."""

import pytest

from sparkeks.model.runtime import RUNTIMES

REFUSAL = "holds the team's tables, code or event logs"


@pytest.fixture(scope="module", params=RUNTIMES)
def found(request, run_job):
    return run_job(request.param, "hive_tables")


@pytest.mark.parametrize("scheme", ["s3a", "s3"])
def test_overlapping_inserts_into_a_hive_table_keep_their_rows(found, scheme):
    assert found[f"overlap-{scheme}"] == {"rows": {"first": 400, "second": 400}, "left": []}


@pytest.mark.parametrize("scheme", ["s3a", "s3"])
def test_hive_overwrites_a_directory(found, scheme):
    assert found[f"directory-{scheme}"] == {"rows": ["7"], "left": []}


@pytest.mark.parametrize("kind", ["hive", "parquet"])
@pytest.mark.parametrize("schemes", ["s3a-s3a", "s3-s3", "s3-s3a"])
def test_a_partition_in_a_custom_location_is_appended_to_and_overwritten(found, kind, schemes):
    assert found[f"{kind}-{schemes}"] == {
        "appended": [[1, 1], [2, 2], [3, 3]],
        "overwritten": [[1, 1], [20, 2], [30, 3]],
        # Hive moves an overwritten partition into its table's folder if it takes the two for different file systems.
        "custom": 0 if (kind, schemes) == ("hive", "s3-s3a") else 1,
        "left": [],
    }


def test_an_insert_into_a_partition_in_another_bucket_commits_nothing(found):
    assert found["other-bucket"]["rows"] == []
    assert "is not in the bucket of its table" in found["other-bucket"]["insert"]["error"]


@pytest.mark.parametrize(
    "route",
    ["save-as-table", "hive-directory", "csv-directory", "hive-table", "custom-partition", "model", "delta", "s3"],
)
def test_no_kind_of_overwrite_deletes_the_data_folder(found, route):
    assert found[f"route-{route}"]["deleted"] == []
    assert REFUSAL in found[f"route-{route}"]["error"]


@pytest.mark.parametrize(
    "folder",
    [
        *("data/", "data/tables", "data/tables/x.db", "data/databases", "data/databases/bronze.db"),
        *("code", "event-logs", "", "all-teams"),
    ],
)
def test_a_folder_above_tables_code_or_event_logs_is_not_overwritten(found, folder):
    assert found[f"folder-{folder}"]["deleted"] == []
    assert REFUSAL in found[f"folder-{folder}"]["error"]


@pytest.mark.parametrize("folder", ["data/tables/t", "data/tables/x.db/t", "data/databases/bronze.db/t"])
def test_a_tables_own_folder_is_overwritten(found, folder):
    assert found[f"folder-{folder}"] == {"error": "", "deleted": [f"{folder}/f"]}


@pytest.mark.parametrize("case", ["route-dynamic", "lookalike"])
def test_an_overwrite_that_reaches_no_table_is_allowed(found, case):
    assert found[case] == {"error": "", "deleted": []}


@pytest.mark.parametrize(
    "case", ["folder-data/", "route-s3", "route-hive-directory", "route-hive-table", "route-custom-partition"]
)
def test_the_commit_protocol_refuses_for_a_job_that_names_hadoops_own_file_system(run_job, case):
    stock = "org.apache.hadoop.fs.s3a.S3AFileSystem"
    found = run_job("4.0", "hive_tables", f"hadoopConf: {{fs.s3.impl: {stock}, fs.s3a.impl: {stock}}}")
    assert found[case]["deleted"] == []
    assert REFUSAL in found[case]["error"]
