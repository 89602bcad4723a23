"""`check`, `render` and `submit` read a line in the same way."""

import shlex
import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from sparkeks import Client, UserError
from sparkeks.jobs import workflow
from sparkeks.jobs.load.flag_table import ALIASES, FLAGS, flag_of, job_options
from sparkeks.spec.job import dig

COMMANDS = ("check", "render", "submit")
CODE = "s3://example-code/count.py"
MANIFEST = "kind: SparkApplication\nmetadata: {name: job}\nspec: {mainApplicationFile: etl.py}\n"


@pytest.fixture
def said(run, tmp_path):
    """Runs a line, and returns its exit status and its output as one line of text."""
    (tmp_path / "job.yaml").write_text(MANIFEST)
    (tmp_path / "config.yaml").write_text("day: 1\n")
    (tmp_path / "b.py").touch()
    (tmp_path / "out").mkdir()

    def said(command, line):
        own = {"check": [], "render": ["--upload"], "submit": ["--detach"]}[command]
        done = run(command, *own, "--kubeconfig", "kubeconfig", *shlex.split(line))
        return done.exit_code, " ".join(done.output.replace("│", "").split())

    return said


@pytest.fixture
def reviewed(monkeypatch):
    """The jobs that reach the review."""
    jobs, review = [], workflow.review

    def spy(job, *args, **kwargs):
        jobs.append(job)
        return review(job, *args, **kwargs)

    monkeypatch.setattr(workflow, "review", spy)
    return jobs


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        (
            f"--conf spark.executor.memory=4g --conf spark.executor.cores=1 {CODE} s3://data/in/ s3://data/out/",
            "s3://data/in/ s3://data/out/",
        ),
        (
            f"--conf spark.executor.instances=2 --name 'Daily ETL' {CODE} in --date 1 --output=s3://data/out -x",
            "in --date 1 --output=s3://data/out -x",
        ),
        (f"--conf spark.a=b {CODE} in --executors 1", "in"),
        (f"--conf spark.a=b {CODE} in -- --day", "in --day"),
        (f"spark-submit --deploy-mode cluster --jars '' {CODE} --env prod --name x", "--env prod --name x"),
        ("/usr/bin/spark-submit etl.py --local ''", "--local ''"),
        ("--master yarn --num-executors=2 etl.py b.py --executors 5", "b.py --executors 5"),
        ("etl.py 2026-12-01 --executors 1 b.py -- --b", "2026-12-01 b.py --b"),
        ("etl.py config.yaml out s3://data/job.yaml query=q.sql", "config.yaml out s3://data/job.yaml query=q.sql"),
        ("-- etl.py --day 1", "--day 1"),
        ("job.yaml 2026-12-01", "2026-12-01"),
        (f"etl.py {'x' * 5000}", "x" * 5000),
    ],
    ids=lambda text: text[:40],
)
def test_the_job_gets_the_same_arguments(said, reviewed, bucket, command, line, arguments):
    status, text = said(command, line)
    assert status == 0, text
    assert [job.spec["arguments"] for job in reviewed] == [shlex.split(arguments)]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--executors 4 --num-executors 8 etl.py", "--num-executors 8 contradicts --executors 4"),
        ("etl.py --executor-cores 1 --cores 2", "--executor-cores 1 contradicts --cores 2"),
        ("--executor-memory 2g --memory 4g etl.py", "--executor-memory 2g contradicts --memory 4g"),
        ("--num-executors 0 etl.py", "Invalid value for --num-executors"),
        ("--conf spark.a=b etl.py --dry-run", "put -- before the job's arguments"),
        (f"--conf spark.a=b {CODE} --executers 4", "Did you mean --executors?"),
        (f"--conf spark.a=b {CODE} --day 1 --name x", "No such option: --day"),
        ("etl.py a --name", "requires an argument"),
    ],
)
def test_a_line_is_wrong_for_every_command(said, command, line, message):
    status, text = said(command, line)
    assert (status, message in text) == (2, True), text


@pytest.mark.parametrize(
    ("line", "status", "count"),
    [
        ("etl.py b.py job.yaml", 0, 3),
        ("--conf spark.a=b etl.py . -- a", 0, 2),
        ("etl.py absent.yaml", 1, 1),
        ("job.yaml config.yaml", 1, 1),
        ("etl.py config.yaml job.yaml", 1, 2),
        ("job.yaml absent etl.py", 1, 2),
        (". absent", 1, 1),
    ],
)
def test_check_takes_several_jobs(said, reviewed, tmp_path, line, status, count):
    if "." in line.split():
        (tmp_path / "config.yaml").unlink()
    assert (said("check", line)[0], len(reviewed)) == (status, count)


def test_one_value_may_be_given_under_both_names(said, reviewed):
    assert said("check", "--executors 3 --num-executors 3 --memory 2G --executor-memory 2048m etl.py")[0] == 0
    assert reviewed[0].spec["executor"]["instances"] == 3


def test_a_flag_of_the_jobs_own_is_not_taken_for_a_misspelling(said):
    assert "No such option: --date. If it is for the job" in said("check", "etl.py --date 1")[1]


@pytest.mark.parametrize("flag", ["--archives", "--files", "--py-files", "--jars"])
def test_a_dependency_may_start_with_a_placeholder(run, said, flag):
    done = run("render", "--kubeconfig", "kubeconfig", flag, "${sparkeks.data}/u.zip", CODE)
    assert (done.exit_code, "/teams/spark-team-a/data/u.zip" in done.output) == (0, True), done.output


def test_a_finding_names_the_flag_as_it_was_typed(said):
    assert "(from --executor-memory)" in said("check", "--executor-memory lots etl.py")[1]


@pytest.mark.parametrize(("alias", "name"), ALIASES.items())
def test_the_client_takes_an_alias_and_refuses_a_contradiction(alias, name):
    assert getattr(job_options({alias: "2", name: 2}), name) == getattr(job_options({alias: 2}), name) is not None
    with pytest.raises(UserError, match=f"{flag_of(alias)} 8 contradicts {flag_of(name)} 4") as raised:
        Client().check("etl.py", **{name: 4, alias: 8})
    assert raised.value.findings[0].code == "usage"


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((), {"executors": 4, "num_executors": "8"}, "--num-executors 8 contradicts --executors 4"),
        (["a"], {"args": ["b"]}, "`args` contradicts"),
    ],
)
def test_the_airflow_operator_refuses_a_contradiction(tmp_path, args, options, message):
    base = type("BaseOperator", (), {"log": None, "dag": SimpleNamespace(folder=tmp_path)})
    with mock.patch.dict(sys.modules, {"airflow.sdk": SimpleNamespace(BaseOperator=base)}):
        from sparkeks.airflow import SparkeksOperator
    with pytest.raises(UserError, match=message):
        SparkeksOperator(file="etl.py", args=args, options=options).execute({"ti": mock.Mock()})


@pytest.mark.parametrize("name", [name for name, flag in FLAGS.items() if flag.to])
def test_a_plain_flag_reaches_its_place_in_the_job(said, reviewed, name):
    value = {"engine": "comet", "priority": "high", "team": "spark-team-a"}.get(name, "7")
    said("check", f"{flag_of(name)} {value} etl.py")
    keys = FLAGS[name].to
    assert value in str(dig(reviewed[0].manifest if keys[0] == "metadata" else reviewed[0].spec, *keys))
