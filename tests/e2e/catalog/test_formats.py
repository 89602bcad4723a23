"""Hive, Parquet, Iceberg and Delta tables side by side, and the statements that would mix them up."""

import pytest

from sparkeks.features import delta, iceberg
from sparkeks.model.runtime import RUNTIMES
from tests.e2e.catalog import sides

SESSION = "spark.sql.catalog.spark_catalog"
SIDE_BY_SIDE = {
    "iceberg": [[[2, "b"], [3, "x"]], [[2]], 2, [[3]]],
    "delta": [[[1, "a", None], [20, "b", None], [3, "x", None]], [[3]], 4],
    "one_view_over_four_formats": [[[135]], ["every", "ice", "lake", "plain"]],
}
CHANGES = {
    "delta_by_path_and_api": [3, [[3]]],
    "a_renamed_iceberg_table_keeps_its_files": [2, [[3, 1]]],
    "a_reader_sees_the_commits_of_others": [[[1]], [[2]]],
    "replace_where_on_delta": [[10]],
    "delta_as_the_default_format": [[2]],
    "nothing_was_lost": [2, 3, 1, 1, 3, False],
}
REFUSALS = {
    "overwrite Iceberg as Parquet": "USING iceberg",
    "append to Iceberg as Parquet": "USING iceberg",
    "replace Iceberg with no format": "USING iceberg",
    "replace Iceberg with Delta": "not a Delta table",
    "replace Parquet with Iceberg": "drop it first",
    "create Iceberg over Parquet": "already exists",
    "drop the team's database": "a job cannot drop the database bronze",
    "like Iceberg": "CREATE TABLE ... AS SELECT",
    "merge into Parquet": "USING iceberg",
    "delete from Hive": "USING iceberg",
    "replaceWhere with saveAsTable": "only Delta Lake has",
    "replaceWhere with insertInto": "only Delta Lake has",
    "replaceWhere on a path": "only Delta Lake has",
    "replaceWhere on Iceberg": "only Delta Lake has",
    "a Hive table in the Iceberg catalog": "holds Iceberg tables",
    "overwrite what was created as Hive": "partitionOverwriteMode=dynamic",
}


def check(found):
    assert {name: found[name] for name in SIDE_BY_SIDE | CHANGES} == SIDE_BY_SIDE | CHANGES
    assert {name: found[name] for name, fix in REFUSALS.items() if fix not in str(found[name])} == {}


@pytest.mark.parametrize("line", RUNTIMES)
def test_all_formats_work_by_name_and_other_engines_see_deltas_columns(line, tmp_path):
    found = sides.completed(line, tmp_path, "formats").results
    check(found)
    assert found["entry of lake"][::2] == [["id", "day", "note"], "delta"]
    assert found["entry of outside"] == [["id"], "lake", "delta"]


def test_a_local_run_does_the_same(tmp_path):
    check(sides.local("4.1", tmp_path, "formats").results)


@pytest.mark.parametrize(
    ("line", "own", "settings"),
    [
        ("4.0", ("delta",), [f"spark.sql.extensions={delta.EXTENSION}", f"{SESSION}={delta.SESSION_CATALOG}"]),
        (
            "3.5",
            ("iceberg", "delta"),
            [
                f"spark.sql.extensions={iceberg.settings.EXTENSION}",
                f"{SESSION}=org.apache.iceberg.spark.SparkSessionCatalog",
                f"{SESSION}.type=hive",
            ],
        ),
    ],
    ids=["delta", "iceberg"],
)
def test_a_job_with_its_own_connector_and_settings_in_its_code_keeps_all_formats(line, own, settings, tmp_path):
    assert sides.completed(line, tmp_path, "formats", *settings, own=own).results == SIDE_BY_SIDE


def test_a_job_that_names_its_own_metastore_in_its_code_never_calls_glue(tmp_path):
    run = sides.completed("4.1", tmp_path, "own_metastore")
    assert (run.results, run.glue_calls) == ({"database": "default", "rows": 3}, [])


def test_comet_scans_the_tables_natively(tmp_path):
    found = sides.completed("4.1", tmp_path, "scans", patch="metadata: {annotations: {sparkeks/engine: comet}}").results
    assert {name: total for name, (total, _) in found.items()} == dict.fromkeys(found, 45)
    assert found["parquet"][1] == found["hive"][1] == ["CometNativeScan"]
    # The plan also names the scan of Iceberg's that Comet runs.
    assert found["iceberg"][1] == ["CometIcebergNativeScan", "IcebergScan"]


def test_rapids_explains_queries_on_the_tables(tmp_path):
    patch = "sparkConf: {spark.plugins: com.nvidia.spark.SQLPlugin, spark.rapids.sql.mode: explainOnly}"
    found = sides.completed("4.1", tmp_path, "scans", "explain", patch=patch).results
    assert "*Exec <FileSourceScanExec> will run on GPU" in found.pop("explained")
    assert {name: total for name, (total, _) in found.items()} == dict.fromkeys(
        ("parquet", "hive", "iceberg", "delta"), 45
    )
