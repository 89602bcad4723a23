"""`submit --local` on a real Spark, and `doctor --log` on what it prints."""

import json
import subprocess
import sys

import pytest

from sparkeks.sandbox import demo, lifecycle
from tests.e2e.team import everyday

SCRIPT = """
import sys
from pyspark.sql import SparkSession
from lib.rates import rate

numbers = SparkSession.builder.getOrCreate().sparkContext.parallelize([int(n) for n in sys.argv[1:]], 1)
print("total", numbers.map(rate).sum())
"""


@pytest.fixture
def submit(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "rates.py").write_text("def rate(n):\n    return 60 // n\n")
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs" / "etl.py").write_text(SCRIPT)

    def run(*args):
        command = [sys.executable, "-m", "sparkeks", "submit", "--local", "jobs/etl.py", "--py-files", "lib", "--"]
        with (tmp_path / "log").open("w") as log:
            return subprocess.run([*command, *args], cwd=tmp_path, stdout=log, stderr=log).returncode

    return run


def test_a_script_runs_with_its_modules_and_arguments(submit, cli, tmp_path):
    assert submit("2", "-3") == 0
    assert "total 10\n" in (tmp_path / "log").read_text()
    assert json.loads(cli("doctor", "--json", "--log", tmp_path / "log").stdout) == {"findings": []}


def test_a_failure_sets_the_exit_status_and_doctor_finds_the_users_exception(submit, cli, tmp_path):
    assert submit("0") == 1
    (finding,) = json.loads(cli("doctor", "--json", "--log", tmp_path / "log").stdout)["findings"]
    assert finding["code"] == "udf-error"
    assert "rates.py:2 in rate): ZeroDivisionError" in finding["message"]


def test_where_no_pod_can_run_the_demo_says_why_and_runs_plan_and_pi_here(project, monkeypatch, capfd):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    demo.run(project, lifecycle.Options(), print)
    said = capfd.readouterr().out
    assert "The sandbox cannot run pods here" in said
    assert "Idle cost: $" in said and "Pi is roughly 3.14" in said


def test_the_same_code_runs_with_a_local_catalog_that_the_next_job_reads(cli, root, tmp_path):
    everyday.check(cli("submit", "--local", everyday.SCRIPT, "--", "${sparkeks.data}/files", cwd=tmp_path))
    assert (
        "Merged day 1: 100 orders"
        in cli("submit", "--local", root / "examples/iceberg-merge.yaml", cwd=tmp_path).stdout
    )
    read = cli("submit", "--local", root / "examples/iceberg-read.yaml", "--spark", "3.5", cwd=tmp_path)
    assert "Tables: days order_totals orders outside words" in read.stdout
    assert "the cluster would use Spark 3.5" in read.stderr
