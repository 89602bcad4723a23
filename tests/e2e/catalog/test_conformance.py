"""The same statements give the same rows, errors and files as on stock Spark with Hive support.

`SPARKEKS_SPARK_SQL=FOLDER` runs the SQL files below another folder in place of upstream's, such as more of Spark's.
"""

import os
from functools import cache
from pathlib import Path

import pytest

from sparkeks.model.runtime import LATEST_RUNTIME, RUNTIMES
from tests.e2e.catalog import sides

pytestmark = pytest.mark.e2e_full
OWN = (*sorted(map(str, (sides.HERE / "sql").glob("*.sql"))), "writer")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    @cache
    def results(side, line, cases):
        return side(line, tmp_path_factory.mktemp(f"{side.__name__}-{line}-"), "conformance", *cases).results

    return results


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


@pytest.mark.parametrize("line", RUNTIMES)
def test_hive_ddl_partitions_and_the_dataframe_writer(run, line):
    assert differences(run(sides.stock, line, OWN), run(sides.completed, line, OWN)) == {}


@pytest.mark.parametrize("line", RUNTIMES)
def test_sparks_own_sql_tests(run, upstream, line):
    folder = Path(os.environ.get("SPARKEKS_SPARK_SQL") or upstream / "spark-sql")
    cases = tuple(sorted(map(str, folder.rglob("*.sql"))))
    assert differences(run(sides.stock, line, cases), run(sides.completed, line, cases)) == {}


def test_a_local_run_gives_the_same_answers(run):
    line = LATEST_RUNTIME.line
    assert differences(run(sides.stock, line, OWN), run(sides.local, line, OWN)) == {}
