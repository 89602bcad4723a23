import json

import pytest

from sparkeks.base import names
from sparkeks.base.findings import UserError
from sparkeks.features.rapids.settings import PLUGIN
from sparkeks.model import image
from sparkeks.model.runtime import LATEST_RUNTIME
from sparkeks.run.follow import Follower
from sparkeks.run.local import local_spark
from tests.jobs.support import job_of, manifest

APPS = "sparkapplications"


def test_flags_and_arguments_reach_the_job(run, cluster, bucket):
    result = run("submit", "etl.py", "--executors", 3, "--gpu", "--conf", "spark.a=b=c", "-d", "--", "--day", "1", "-d")
    assert (result.exit_code, result.stdout) == (0, "etl\n"), result.output
    spec = cluster.objects[APPS, "spark-team-a", "etl"]["spec"]
    assert (spec["arguments"], spec["executor"]["instances"]) == (["--day", "1", "-d"], 3)
    assert (spec["sparkConf"]["spark.a"], spec["image"]) == ("b=c", "registry/spark:4.1-gpu")


@pytest.mark.parametrize("flags", [("--cores", 999), ("--zone", "us-west-2z"), ("--py-files", "absent.py")])
def test_a_job_that_cannot_run_never_reaches_the_cluster(run, cluster, flags):
    result = run("submit", "etl.py", *flags)
    assert (result.exit_code, "error:" in result.stderr) == (1, True)
    assert {kind for _, kind, *_ in cluster.requests} == {"configmaps"}


@pytest.mark.parametrize("flags", [("--conf", "a"), ("--local", "--gpu"), ("-s", "dev", "--context", "x")])
def test_wrong_usage(run, flags):
    assert run("submit", "etl.py", *flags).exit_code == 2


def test_a_schedule_is_created_and_not_waited_for(run, cluster, root):
    result = run("submit", root / "examples" / "scheduled.yaml")
    assert result.exit_code == 0, result.output
    assert [kind for kind, *_ in cluster.objects] == ["configmaps", "scheduledsparkapplications"]


def test_ctrl_c_leaves_the_job_alone(run, cluster, root, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Follower, "_pump", interrupt)
    result = run("submit", root / "examples" / "pi.yaml", "--name", "pi")
    assert (result.exit_code, "sparkeks logs -f pi" in result.stderr) == (130, True)
    assert (APPS, "spark-team-a", "pi") in cluster.objects


def test_following_a_finished_job_gives_its_log_and_result(run, cluster):
    cluster.app(state="FAILED")
    cluster.pod(phase="Failed", log="boom")
    result = run("logs", "-f", "etl")
    assert (result.exit_code, result.stdout) == (1, "boom\n")
    assert run("logs", "etl").exit_code == 0


def test_jobs_lists_state_and_time(run, cluster):
    app = cluster.app(state="COMPLETED", created="2026-01-01T00:00:00Z")
    app.status["terminationTime"] = "2026-01-01T00:01:05Z"
    assert run("jobs").stdout.split()[-6:] == ["COMPLETED", "-", "2026-01-01T00:00:00Z", "1m05s", "1", "-"]
    assert json.loads(run("jobs", "--json").stdout)["jobs"][0]["duration_s"] == 65


def test_cancel_stops_running_jobs_and_keeps_finished_ones(run, cluster):
    cluster.app("old", state="FAILED")
    cluster.app()
    cluster.pod()
    assert isinstance(run("cancel", "etl", "mistyped").exception, UserError)
    assert len(cluster.objects) == 4
    assert run("cancel", "etl", "old").exit_code == 0
    assert [name for *_, name in cluster.objects] == [names.PLATFORM_CONFIG_MAP, "old"]
    assert run("cancel", "old", "--remove").stdout == "old removed\n"


def test_local_takes_spark_from_the_cache_where_python_has_none(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARKEKS_CACHE", str(tmp_path))
    monkeypatch.setattr(local_spark.importlib.util, "find_spec", lambda name: None)
    assert local_spark.spark_home().is_relative_to(tmp_path)
    assert local_spark.installed_version() == LATEST_RUNTIME.spark


def test_local_leaves_out_what_only_a_cluster_has(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    conf = {"spark.plugins": PLUGIN, "spark.task.resource.gpu.amount": "1", "spark.sql.ansi.enabled": "true"}
    main = f"{image.EXAMPLES_DIR}/pi.py"
    spec = {"mainApplicationFile": f"local://{main}", "sparkConf": conf, "arguments": ["${sparkeks.data}/out"]}
    with local_spark.local_run(job_of(manifest("driver: {memory: 8Gi}", spec)), local_spark.Machine()) as found:
        assert found.command[1:] == [
            *("--master", "local[*]", "--conf", "spark.sql.ansi.enabled=true", "--conf", "spark.driver.memory=8192m"),
            *(image.files()[main].as_uri(), f"{tmp_path}/local-data/out"),
        ]
