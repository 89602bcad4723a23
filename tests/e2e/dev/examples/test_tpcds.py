"""The TPC-DS examples in real pods, at a small scale."""

import json

import duckdb
import yaml

from examples.code.tpcds_queries import checksum
from tests.e2e.steps import TEAM

QUERIES = ["q3", "q19", "q42", "q67", "q96"]


def example(dev, name, *arguments):
    """argparse takes the last of a repeated option."""
    manifest = yaml.safe_load((dev.project / f"examples/{name}.yaml").read_text())
    manifest["spec"]["arguments"] += arguments
    manifest["spec"]["executor"] |= {"instances": 2, "cores": 1}
    return manifest


def test_generation_and_a_spread_of_queries(dev, tmp_path):
    _, pods = dev.run_job(example(dev, "tpcds-generate", "--scale", "0.05"))
    assert len(pods["executor"]) == 2
    log = dev.submit(example(dev, "tpcds-queries", "--queries", ",".join(QUERIES))).stdout
    assert "5 of 5 queries ran" in log

    dev.download("tpcds", tmp_path)
    duck = duckdb.connect()
    for table in (tmp_path / "tables").iterdir():
        duck.read_parquet(f"{table}/*.parquet").create_view(table.name)
    report = json.loads(dev.sparkeks("report", "tpcds-queries", "--json", "--team", TEAM).stdout)
    stored = duck.read_json(f"{tmp_path}/results/{report['app_id']}/*.json").select("query, checksum").fetchall()
    assert {name: result["checksums"] for name, result in report["results"].items()} == {
        f"tpcds/{name}": [digest] for name, digest in stored
    }

    history = ["exec", "-n", f"history-{TEAM}", "deployment/spark-history", "--"]
    text = dev.kubectl(*history, "cat", "/opt/spark/jars/tpcds/q42.sql").stdout
    rows = duck.sql(text).fetchall()
    assert rows and dict(stored)["q42"] == checksum(rows)
