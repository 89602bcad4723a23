"""The TPC-DS examples on local Spark, against DuckDB on the same files."""

import json
import runpy
from decimal import Decimal

import pytest

from sparkeks.image import context, maven
from sparkeks.model.runtime import LATEST_RUNTIME

duckdb = pytest.importorskip("duckdb")

SCALE = "0.1"
# DuckDB takes Spark's text of these as it stands, and neither engine rounds a decimal quotient in their results.
COMPARED = [
    *("q3", "q15", "q19", "q33", "q34", "q38", "q42", "q43", "q46", "q48", "q50", "q52"),
    *("q55", "q56", "q60", "q62", "q68", "q69", "q71", "q87", "q97", "q99"),
]


@pytest.fixture(scope="module")
def code(root):
    return root / "examples" / "code"


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """The queries, by the same Maven list as the image's."""
    folder = tmp_path_factory.mktemp("jars")
    maven.fetch([context.tpcds_queries(LATEST_RUNTIME)], folder)
    return folder / "tpcds"


@pytest.fixture(scope="module")
def data(tmp_path_factory, spark_submit, code):
    folder = tmp_path_factory.mktemp("tpcds") / "tables"
    result = spark_submit(code / "tpcds_generate.py", folder, "--scale", SCALE, "--file-mb", "8")
    assert result.returncode == 0, result.stderr[-3000:]
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, spark_submit, code, data, texts):
    folder = tmp_path_factory.mktemp("run")
    (folder / "logs").mkdir()
    conf = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": folder / "logs", "spark.sql.shuffle.partitions": 2}
    options = ("--query-source", texts, "--results", folder / "results")
    result = spark_submit(code / "tpcds_queries.py", data, *options, conf=conf)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return folder


@pytest.fixture(scope="module")
def results(run):
    (file,) = run.glob("results/*/*.json")
    return {row["query"]: row for row in map(json.loads, file.read_text().splitlines())}


@pytest.fixture(scope="module")
def duck(data):
    connection = duckdb.connect()
    for table in data.iterdir():
        connection.read_parquet(f"{table}/*.parquet").create_view(table.name)
    return connection


def test_the_tables_equal_the_generators_own(duck, data, code, tmp_path):
    files = runpy.run_path(str(code / "tpcds_generate.py"))["tpcgen"](str(tmp_path), SCALE)
    whole = {file.stem: file for file in files if file.stem != "dbgen_version"}
    assert sorted(whole) == sorted(table.name for table in data.iterdir()) and len(whole) == 24
    for table, file in whole.items():
        digest = "SELECT count(*), sum(hash(t)) FROM {} t"
        assert duck.sql(digest.format(table)).fetchall() == duck.sql(digest.format(f"'{file}'")).fetchall(), table


def test_all_99_queries_run(results):
    assert {name.rstrip("ab") for name in results} == {f"q{number}" for number in range(1, 100)}
    assert all(row["checksum"] and "not comparable" in row["notice"] for row in results.values())


@pytest.mark.parametrize("name", COMPARED)
def test_the_result_agrees_with_duckdb(name, results, duck, texts, code):
    duck.sql("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")
    rows = duck.sql((texts / f"{name}.sql").read_text().replace("`", '"')).fetchall()
    assert any(value not in (None, 0, Decimal(0)) for row in rows for value in row), "an empty result proves nothing"
    assert results[name]["checksum"] == runpy.run_path(str(code / "tpcds_queries.py"))["checksum"](rows)


def test_the_report_holds_the_stored_times_and_checksums(run, results, cli):
    report = json.loads(cli("report", "--json", "--event-log", run / "logs").stdout)
    assert report["results"] == {
        f"tpcds/{name}": {"passes": 1, "seconds": row["seconds"], "checksums": [row["checksum"]]}
        for name, row in results.items()
    }
    assert report["gpu_share"] == 0
