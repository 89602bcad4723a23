"""Runs the same statements on stock Spark with Hive support and with our settings, and compares the outcomes.

`SPARKEKS_SPARK_SQL=FOLDER` runs the SQL files below another folder in place of upstream's, such as more of Spark's.
"""

import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.e2e import spark
from tests.e2e.catalog import sides

OWN_CASES = (*sorted(map(str, (sides.HERE / "sql").glob("*.sql"))), "writer")


def sparks_cases(upstream):
    folder = Path(os.environ.get("SPARKEKS_SPARK_SQL") or upstream / "spark-sql")
    return sorted(map(str, folder.rglob("*.sql")))


def outcomes(line, cases, tmp_path_factory, of=(sides.stock, sides.completed)):
    """Run the cases on these sides at the same time, and return the results of each."""
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(side, line, tmp_path_factory.mktemp(f"{side.__name__}-{line}-"), "conformance", *cases)
            for side in of
        ]
    return [run.result().results for run in runs]


def differences(stock, ours):
    """Return both outcomes of each step in which they differ. Errors are compared by their class."""

    def essence(outcome):
        if not isinstance(outcome, dict) or "error" not in outcome:
            return outcome
        # Spark 3.5 has no class for this error yet. Ours has that of Spark 4, and adds the fix.
        unnamed = "is not supported temporarily" in outcome["message"]
        return "UNSUPPORTED_FEATURE.TABLE_OPERATION" if unnamed else outcome["error"]

    assert list(stock) == list(ours)
    assert sum(isinstance(outcome, list) for outcome in stock.values()) > len(stock) / 3, "too few statements work"
    return {step: (stock[step], ours[step]) for step in stock if essence(stock[step]) != essence(ours[step])}


def jars_with_slf4j(line):
    """Return our jars that have their own copy of SLF4J, which would silence Spark's log."""

    def has_slf4j(jar):
        with zipfile.ZipFile(jar) as archive:
            return any(name.startswith("org/slf4j/") for name in archive.namelist())

    jars = list(spark.tool(f"jars-{line}").rglob("*.jar"))
    assert jars
    return [jar.name for jar in jars if has_slf4j(jar)]
