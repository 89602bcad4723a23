"""Command lines that were written for spark-submit, and those written for the first release."""

import shlex

import pytest
import yaml
from typer.testing import CliRunner

from sparkeks.cli.main import app

JAR = "s3://sparkeks-dev-not-deployed/teams/spark-team-a/code/app.jar"
SCRIPT = "local:///opt/sparkeks/examples/pi.py"


@pytest.fixture
def render(project, monkeypatch):
    monkeypatch.chdir(project)

    def run(line):
        done = CliRunner().invoke(app, ["render", "--offline", "-s", "dev", *shlex.split(line)])
        return (yaml.safe_load(done.stdout) if done.exit_code == 0 else done.exit_code), " ".join(done.stderr.split())

    return run


def test_a_line_for_yarn(render, project):
    (project / "job.properties").write_text(
        "# ours\r\nspark.executor.memory  2g\r\nspark.a = one, \\\r\n  two  \r\nspark.b: file\r\nspark.master yarn\r\n"
        "spark.shuffle.service.enabled true\r\nspark.yarn.appMasterEnv.MODE=fast\r\n",
        encoding="utf-8-sig",
    )
    job, said = render(
        "--master yarn --deploy-mode cluster --name 'Daily ETL' --class a.B --queue etl --num-executors 3 "
        "--executor-cores=2 --executor-memory 4G --driver-memory 3g --driver-java-options '-Da=1 -Db' "
        f"--properties-file job.properties -c spark.b=flag --conf spark.yarn.maxAppAttempts=2 {JAR} --name x -v -- y"
    )
    spec, conf = job["spec"], job["spec"]["sparkConf"]
    assert (job["metadata"]["name"], spec["mainClass"]) == ("daily-etl", "a.B")
    assert spec["arguments"] == ["--name", "x", "-v", "--", "y"]
    assert [spec["executor"][key] for key in ("instances", "cores", "memory")] == [3, 2, "4G"]
    assert (spec["driver"]["memory"], spec["driver"]["javaOptions"]) == ("3g", "-Da=1 -Db")
    assert (conf["spark.a"], conf["spark.b"], conf["spark.kubernetes.driverEnv.MODE"]) == ("one, two", "flag", "fast")
    assert not [key for key in conf if "yarn" in key or "shuffle.service" in key or key == "spark.master"]
    assert "--queue has no effect" in said and "--retries" in said and "warning" not in said


@pytest.mark.parametrize(
    ("line", "arguments", "executors"),
    [
        (f"{SCRIPT} --executors 3 a -- --b", ["a", "--b"], 3),
        (f"--name etl --conf spark.a=--master {SCRIPT} --executors 3", None, 3),
        (f"{SCRIPT} --num-executors 3 --cores 1", None, 3),
        (f"--master yarn {SCRIPT} --executors 3 ''", ["--executors", "3", ""], 2),
        (f"--num-executors 3 {SCRIPT} -- -1", ["-1"], 3),
    ],
)
def test_what_follows_the_file_is_the_jobs_only_after_a_flag_of_spark_submit(render, line, arguments, executors):
    spec = render(line)[0]["spec"]
    assert (spec.get("arguments"), spec["executor"]["instances"]) == (arguments, executors)


def test_an_unknown_flag_suggests_the_separator(render):
    status, said = render(f"{SCRIPT} --day 1")
    assert (status, "put --" in said.replace("│ ", "")) == (2, True)


def test_a_missing_properties_file_is_named(render):
    status, said = render(f"--properties-file absent.conf {SCRIPT}")
    assert (status, "absent.conf: error" in said) == (1, True)
