"""SQL files on a real Spark, without the connectors."""

import subprocess

import pytest
from pyspark.sql import SparkSession
from typer.testing import CliRunner

from sparkeks.cli.main import app as command
from sparkeks.client import Client
from sparkeks.in_driver import sql, sql_tables
from sparkeks.jobs import workflow
from sparkeks.jobs.load.flag_table import job_options
from sparkeks.run.local import local_spark

AWKWARD = ["it's", 'a"b', "a\\", "\\n", "${day}", "{x}", "a`b", "a;b -- c", "/* é", "two\nlines", "100%_", "$"]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """A session's client. The tests of the driver below use classic Spark."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SQL_TEST_DAY", "2026-12-03")
        patch.setenv("SQL_TEST_ODD", "o'b\\")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.chdir(tmp_path_factory.mktemp("spark"))
        session = SparkSession.builder.remote("local[1]").getOrCreate()
        yield session
        session.stop()


def last_row(spark, text, **values):
    spark.sql("RESET")
    results = [spark.sql(each.sql).collect() for each in sql.Script(sql.lookup_in(spark, values)).statements(text)]
    return tuple(results[-1][0])


@pytest.mark.parametrize(
    "text",
    [
        "SELECT '${day}', '${hivevar:day}', '${hiveconf:day}', '${spark:day}', '${sparkconf:day}'",
        "SELECT '${env:SQL_TEST_DAY}', '${system:java.version}', '${spark.app.id}'",
        "SET k='a b'; SET hivevar:h=7; SET e=; SELECT ${k}, ${h} + ${hivevar:h}, '[${e}]'",
        "SET day=${day}-x; SET `q`=`a``b`; SELECT '${day}', '${q}'",
        "SET k='${day}'; SET k",
        "SELECT\u00a0'${day}'",
        "SET TIME ZONE 'Asia/Tokyo'; SELECT '${spark.sql.session.timeZone}'",
        r"SELECT 'DOMAIN\\${day}', '$\{day}', r'\${day}'",
        "SET spark.sql.variable.substitute=false; SELECT '${day}'",
    ],
)
def test_a_variable_has_the_value_that_spark_would_give_it(spark, text):
    spark.sql("RESET")
    spark.conf.set("day", "2026-12-01")
    stock = [spark.sql(statement).collect() for statement in text.split("; ")][-1][0]
    assert last_row(spark, text, day="2026-12-01") == tuple(stock)


@pytest.mark.parametrize("value", AWKWARD)
def test_a_value_arrives_unchanged(spark, value):
    text = r"""SET a=1; SELECT '${v}', "${v}", 'D\\${v}', '$${v}{x}'"""
    assert last_row(spark, text, v=value) == (value, value, f"D\\{value}", f"${value}{{x}}")


@pytest.mark.parametrize("value", ["it's", "a\\", "a`b", "a;b -- c", "two\nlines"])
def test_a_value_passes_through_set_unchanged(spark, value):
    assert last_row(spark, "SET k='${v}'; SELECT ${k}", v=value) == (value,)
    assert last_row(spark, "SET k=${v}; SET k", v=value) == ("k", value)


def test_the_drivers_variables_are_text_and_an_unknown_one_has_no_value(spark):
    assert last_row(spark, "SELECT '${env:SQL_TEST_ODD}', ${spark.sql.shuffle.partitions}") == ("o'b\\", 200)
    spark.conf.set("spark.my.path", "in/${env:SQL_TEST_DAY}")
    spark.conf.set("spark.my.loop", "${spark.my.loop}")
    lookup = sql.lookup_in(spark, {})
    assert lookup("spark.my.path") == "in/2026-12-03"
    assert [lookup(name) for name in ("env:ABSENT", "system:absent", "spark.absent", "spark.my.loop")] == [None] * 4


@pytest.mark.parametrize(
    "text",
    [
        "CREATE OR REPLACE TABLE a AS SELECT 1 id",
        "CREATE TABLE b (ts TIMESTAMP) PARTITIONED BY (days(ts))",
        "CREATE TABLE c (id INT) USING orc; DELETE FROM c WHERE id = 1",
    ],
)
def test_what_the_table_check_refuses_fails_on_spark(spark, text):
    statements = sql.Script({}.get).preview(text)
    assert len(list(sql_tables.problems(statements, lambda key: spark.conf.get(key, None)))) == 1
    with pytest.raises(Exception, match="UNSUPPORTED"):
        last_row(spark, text)


def test_a_session_runs_no_statement_of_an_input_that_cannot_finish(spark, monkeypatch):
    monkeypatch.setattr(Client, "session", lambda *_, **__: spark)
    monkeypatch.setattr(spark, "stop", lambda: None)

    def run(text):
        return CliRunner().invoke(command, ["sql", "--var", "who=o'b"], input=text.encode("utf-16"))

    for last, said in [("SELECT '${env:ABSENT}'", "has no value"), ("REPLACE TABLE t (id INT)", "USING iceberg")]:
        assert said in str(run(f"CREATE TABLE first (id INT); {last}").exception)
        assert not spark.catalog.tableExists("first")
    assert "|o'b|" in run("SET k='${who}'; SELECT ${k} AS who").stdout


def submit(folder, text, **options):
    (folder / "q.sql").write_text(text)
    (job,) = workflow.load(folder / "q.sql", job_options(options)).jobs
    with local_spark.local_run(job, local_spark.Machine()) as run:
        return subprocess.run(run.command, env=run.env, cwd=folder, capture_output=True, text=True)


def test_the_driver_fills_in_its_own_variables_and_prints_none_of_them(tmp_path):
    text = "SET k='${who}'; SELECT concat(${k}, length('${env:PASSWORD}'), '${spark.my.day}') AS `é`"
    env = ["PASSWORD=hunter'2", "PYTHONIOENCODING=ascii"]
    done = submit(tmp_path, text, var=["who=o'b"], env=env, conf=["spark.my.day=-x"])
    assert ("|o'b8-x|" in done.stdout, "hunter" in done.stdout) == (True, False), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ("SELECT '${env:SQL_TEST_ABSENT}'", "q.sql:2: error: ${env:SQL_TEST_ABSENT} has no value"),
        ("CREATE TABLE IF NOT EXISTS t (id INT); DELETE FROM t", "USING iceberg"),
    ],
)
def test_the_driver_runs_no_statement_of_a_file_that_cannot_finish(tmp_path, last, said):
    done = submit(tmp_path, f"CREATE TABLE first AS SELECT 1 id;\n{last}")
    assert (done.returncode, said in done.stdout + done.stderr) == (1, True), done.stdout + done.stderr
    assert not (tmp_path / "spark-warehouse/first").exists()
