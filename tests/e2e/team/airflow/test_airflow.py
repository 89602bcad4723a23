"""The example DAG under Airflow's own scheduler, with a member's kubeconfig."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from sparkeks.sandbox.instance import HOST
from tests.e2e.steps import TEAM, WAIT, eventually
from tests.e2e.team import servers

DAYS = ["2026-12-01", "2026-12-02", "2026-12-03"]
ENDLESS = f"""
from datetime import timedelta
from airflow.sdk import DAG
from sparkeks.airflow import SparkeksOperator

with DAG("endless"):
    small = {{"executors": 1, "cores": 1, "memory": "1g"}}
    SparkeksOperator(task_id="wait", file="{WAIT}", options=small, team="{TEAM}", retries=1, retry_delay=timedelta(0))
"""


class Airflow:
    def __init__(self, home, variables):
        self.home, programs = home, servers.AIRFLOW.folder / "bin"
        settings = {
            "CORE__LOAD_EXAMPLES": "false",
            "CORE__PARALLELISM": "3",
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:8090/execution/",
            "API_AUTH__JWT_SECRET": "only-for-this-test-" * 4,
            "SCHEDULER__USE_JOB_SCHEDULE": "false",
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "3",
        }
        self.program = programs / "airflow"
        self.env = {**os.environ, **variables, "AIRFLOW_HOME": str(home)}
        self.env |= {f"AIRFLOW__{key}": value for key, value in settings.items()}

    def __call__(self, *arguments):
        done = subprocess.run([self.program, *arguments], env=self.env, cwd=self.home, capture_output=True, text=True)
        assert not done.returncode, done.stdout[-3000:] + done.stderr[-3000:]

    def tasks(self, dag, column="state"):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            return [
                value for (value,) in database.execute(f"SELECT {column} FROM task_instance WHERE dag_id = ?", [dag])
            ]

    def log(self, dag, run="*"):
        return "".join(file.read_text() for file in sorted(self.home.glob(f"logs/dag_id={dag}/run_id={run}/*/*.log")))


@pytest.fixture
def airflow(dev, ana, index, tmp_path):
    ana.sparkeks("jobs")
    shutil.copytree(dev.project / "examples/airflow", tmp_path / "dags")
    (tmp_path / "dags/endless.py").write_text(ENDLESS)
    made = Airflow(tmp_path, ana.keys | {"KUBECONFIG": str(ana.folder / "kubeconfig")})
    made("db", "migrate")
    made("dags", "reserialize")
    with (tmp_path / "servers.log").open("w") as log:
        options = {"env": made.env, "cwd": tmp_path, "stdout": log, "stderr": log}
        with (
            servers.serving([made.program, "api-server", "--host", HOST, "--port", "8090"], 8090, **options),
            servers.serving([made.program, "scheduler"], 8793, **options),
        ):
            yield made


@pytest.mark.installs("airflow", "index")
def test_a_backfill_a_failure_a_lost_worker_and_a_killed_task(dev, airflow):
    dag = "daily_orders"
    airflow("backfill", "create", "--dag-id", dag, "--from-date", DAYS[0], "--to-date", DAYS[-1])
    eventually(lambda: {*airflow.tasks(dag)} <= {"success", "failed"}, 900)
    assert airflow.tasks(dag) == ["success"] * 3, airflow.log(dag)[-6000:]
    assert [f"{day}: 1,000 orders" in airflow.log(dag) for day in DAYS] == [True] * 3

    airflow("dags", "trigger", dag, "--run-id", "empty", "--logical-date", "2026-12-04", "-c", '{"orders": 0}')
    eventually(lambda: "failed" in airflow.tasks(dag), 600)
    raised = [
        each for line in airflow.log(dag, "empty").splitlines() for each in json.loads(line).get("error_detail", ())
    ]
    assert [each["exc_type"] for each in raised if "ZeroDivisionError" in each["exc_value"]] == ["JobFailed"]

    def waiting():
        return [app["metadata"]["uid"] for app in dev.get("sparkapplications", "-l", "sparkeks/job=wait")]

    airflow("dags", "trigger", "endless")
    eventually(lambda: "counted 3" in airflow.log("endless"), 600)
    started = waiting()
    os.kill(*airflow.tasks("endless", "pid"), signal.SIGKILL)
    eventually(lambda: "reattaching to wait-" in airflow.log("endless"))
    assert waiting() == started != []
    os.kill(*airflow.tasks("endless", "pid"), signal.SIGTERM)
    eventually(lambda: not waiting())
