"""Comet gives the rows that Spark gives."""

import pytest

from sparkeks.model.runtime import RUNTIMES

COMET = "metadata: {annotations: {sparkeks/engine: comet}}"
# As a schedule that is already stored has it.
CONVERTING = f"{COMET}, sparkConf: {{spark.comet.convert.parquet.enabled: 'true'}}"
RUNS = {**{line: (line, COMET) for line, runtime in RUNTIMES.items() if runtime.engines}, "stored": ("4.0", CONVERTING)}


@pytest.fixture(scope="module", params=RUNS)
def found(request, run_job):
    line, patch = RUNS[request.param]
    return run_job(line, "comet", patch)


def test_an_ordinary_query_runs_natively(found):
    assert "CometNativeScan" in found["plan"]
    assert "CometProject" in found["plan"]


@pytest.mark.parametrize(
    ("case", "rows"),
    [
        ("file-name", [[2, True]]),
        ("file-name-with-dates", [["2026-01-02", True]]),
        ("bytes", [["FE78", True], ["FF78", False]]),
        ("raw-lines", [["FE"], ["FF"]]),
        ("nested-bytes", [[2]]),
        ("grouped-timestamp", [[1], [1]]),
        ("distinct-bytes", [[2]]),
        ("shuffled-bytes", [["FE"], ["FF"]]),
        ("padded-timestamp", [[1, "2026-01-01 01:02:03"], [2, None]]),
        ("padded-timestamp-ntz", [[1, "2026-01-01 01:02:03"], [2, None]]),
    ],
)
def test_both_engines_give_the_same_rows(found, case, rows):
    assert found[case] == [rows, rows]


def test_delta_deletes_and_updates(found):
    assert found["delta"] == [2, 3, 10]
