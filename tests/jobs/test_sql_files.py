"""The statements and variables of a SQL file, and the formats of its tables."""

import re

import pytest

from sparkeks.base.yamlfile import dump_yaml
from sparkeks.in_driver import sql
from sparkeks.jobs.load.flag_table import job_options
from sparkeks.jobs.load.job_file import load_file
from sparkeks.jobs.review import review
from tests.jobs.support import codes, manifest, spec_of

VALUES = {"t": "db.t", "n": "-2", "odd": "'; \\${x}", "tick": "a`b", "who": "o'b", "env:P": "pw", "env:Q": "p'w"}


@pytest.fixture
def checked(dev, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *patches, encoding="utf-8", uploads=True, **options):
        (tmp_path / "q.sql").write_text(text, encoding)
        (tmp_path / "job.yaml").write_text(dump_yaml(manifest("mainApplicationFile: q.sql", *patches)))
        (job,) = load_file("job.yaml" if patches else "q.sql", job_options(options)).jobs
        return review(job, dev, uploads=uploads)

    return run


def statements(text):
    return [(each.line, each.sql) for each in sql.Script(VALUES.get).statements(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT 1;\r\n\r\n-- it's; a note\r\nSELECT ';' /* a; /* b */ ' */;;", [(1, "SELECT 1"), (4, "SELECT ';'")]),
        (
            r"SELECT /*+ BROADCAST(a) */ 'it\'s;', r'\', `a;b`",
            [(1, r"SELECT /*+ BROADCAST(a) */ 'it\'s;', r'\', `a;b`")],
        ),
        ("BEGIN SELECT 1; END;", [(1, "BEGIN SELECT 1; END;")]),
        ("-- a\rSELECT 1;\r\nSELECT 2", [(2, "SELECT 1"), (3, "SELECT 2")]),
    ],
)
def test_a_file_is_split_into_statements(text, expected):
    assert statements(text) == expected


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("FROM ${t}_old WHERE n = 1-${n} -- ${absent}", "FROM db.t_old WHERE n = 1- -2"),
        ("SELECT '${hivevar:odd}', `${tick}`", r"SELECT '\u0027; \u005c\u0024\u007bx}', `a``b`"),
        ("SELECT '${hiveconf:t} ${spark:t} ${sparkconf:t}'", "SELECT 'db.t db.t db.t'"),
        (r"SELECT 'DOMAIN\\${who}', r'\${tick}', '$\{t}'", r"SELECT 'DOMAIN\\o\u0027b', r'\a`b', '$\{t}'"),
        ("SET k='${who}'", "SET k=`'o'b'`"),
        ("SET k=${tick}", "SET k=`a``b`"),
        ("SET k='${who}'; SELECT ${k}", r"SELECT 'o\u0027b'"),
        ("SET k=${who}; SELECT '${k}'", r"SELECT 'o\u0027b'"),
        ("SET hiveconf:k = a > 1; SET e=; SELECT ${hiveconf:k}${e}", "SELECT a > 1"),
        ("SET hivevar:t=${t}_old; FROM ${t}", "FROM db.t_old"),
        ("SET t=other; RESET t; FROM ${t}", "FROM db.t"),
        ("SET VAR v = '${who}'", r"SET VAR v = 'o\u0027b'"),
        ("SELECT '${env:P}', '${env:Q}'", r"SELECT '${env:P}', 'p\u0027w'"),
        ("SET spark.sql.variable.substitute=false; SELECT '${absent}'", "SELECT '${absent}'"),
        ('SET spark.sql.parser.escapedStringLiterals=true; SELECT "${who}"', 'SELECT "o\'b"'),
    ],
)
def test_a_value_from_outside_stays_text_and_what_the_file_sets_is_sql(text, last):
    assert statements(text)[-1][1] == last


def test_a_set_that_failed_defines_nothing():
    script = sql.Script(VALUES.get)
    assert next(script.statements("SET t=refused")).sql == "SET t=refused"
    assert script.preview("FROM ${t}")[0].sql == "FROM db.t"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("SELECT 1;\nSELECT /* a\n*/ '${days}'", 3, "--var days=VALUE"),
        ("SELECT 1 WHERE day = ${day}", 1, "in quotes"),
        ("SET d=${day};\nSELECT 1 WHERE day = ${d}", 2, "in quotes"),
        ("SELECT '${day}' WHERE day = ${sparkeks.date}", 1, "in quotes"),
        ("\n\nSELECT 'a", 3, "never closed"),
        ("UPDATE t SET s = '${s}'", 1, "--var s=VALUE"),
        ("-- SET s = 1;\nSELECT '${hiveconf:s}'", 2, "--var s=VALUE"),
        ("SET s=1; RESET s;\nSELECT '${s}'", 2, "--var s=VALUE"),
        ("SET s=1; RESET;\nSELECT '${s}'", 2, "--var s=VALUE"),
        ("SELECT '${var:day}'", 1, "write ${day}"),
        ("SELECT '${day:-x}'", 1, "write ${day}"),
        ("SELECT '${env:DAY:-x}'", 1, "write ${env:DAY}"),
        ("SELECT '${day}',\n'${env:DAY}'", 2, "--env DAY=VALUE"),
        ("SELECT '${day}', '${spark.my.day}'", 1, "--var spark.my.day=VALUE"),
        ("SELECT '${ day }'", 1, "without spaces"),
        ("SELECT '${day'", 1, "is not a variable"),
        ("SET n=day; SELECT '${${n}}'", 1, "not nested"),
        ("SELECT '$day'", 1, "write ${day}"),
        ("SELECT '{{ day }}'", 1, "write ${day}"),
        (r"SELECT 'DOMAIN\${day}'", 1, "write two"),
        ("-- nothing", 1, "no SQL statement"),
    ],
)
def test_a_mistake_in_a_sql_file_is_found_offline_at_its_line(checked, text, line, said):
    (finding,) = checked(text, var={"day": "2026-12-01"}).findings
    assert (finding.file, finding.line, finding.severity, finding.code) == ("q.sql", line, "error", "sql")
    assert said in str(finding)


def test_an_empty_value_is_no_value(checked):
    assert codes(checked("DELETE FROM t WHERE day >= '${day}'", var=["day="]), "error") == ["sql"]


@pytest.mark.parametrize("value", ["$(DAY)", "${DAY}", "${env:DAY}", "$(date +%F)"])
def test_an_argument_that_nothing_expands_is_no_value(checked, value):
    assert codes(checked("SELECT '${day}'", {"arguments": [f"day={value}"]}), "error") == ["unexpanded"]


@pytest.mark.parametrize(
    ("text", "patch"),
    [
        ("SELECT '${env:DAY}'", "driver: {env: [{name: DAY, value: a}]}"),
        ("SELECT '${env:DAY}'", "driver: {envFrom: [{configMapRef: {name: a}}]}"),
        ("SELECT '${env:AWS_REGION}', '${system:user.name}', '${spark.app.id}'", "type: Python"),
        ("SELECT '${hiveconf:spark.my.day}'", "sparkConf: {spark.my.day: a}"),
        ("FROM ${t}", "arguments: [t=$(T)], driver: {env: [{name: T, value: a}]}"),
    ],
)
def test_a_variable_may_come_from_the_driver(checked, text, patch):
    assert codes(checked(text, patch), "error") == []


@pytest.mark.parametrize("text", ["SELECT 1", "SET day=1; SELECT ${day}"])
def test_a_value_that_has_no_effect_gets_a_warning(checked, text):
    assert codes(checked(text, var=["day=2"]), "warning") == ["sql"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sql_file_gets_its_variables_and_placeholders(checked, encoding):
    result = checked("SELECT 'é${day}' FROM parquet.`${sparkeks.data}/x`", encoding=encoding, var=["day=1"])
    assert (result.findings, spec_of(result)["mainApplicationFile"]) == ([], sql.__file__)
    assert re.fullmatch(r"day=1 sparkeks.data=s3a://\S+/data", " ".join(spec_of(result)["arguments"]))


def test_without_an_upload_the_runner_and_the_file_are_each_reported_once(checked):
    assert codes(checked("SELECT 1", uploads=False)) == ["local-file", "local-file"]


@pytest.mark.parametrize(
    "text",
    [
        "CREATE OR REPLACE TABLE t AS SELECT * FROM a JOIN b USING (id)",
        "replace table db.t (id INT COMMENT 'using delta') using PARQUET",
        "CREATE TABLE t (ts TIMESTAMP) PARTITIONED BY (bucket(4, ts), days(ts))",
        "CREATE TABLE `T`(id INT);\nINSERT INTO t VALUES (1);\nDELETE FROM t",
        "CREATE TABLE t STORED AS orc AS SELECT 1 id; UPDATE t SET id = 2",
        "USE db; CREATE TABLE t (id INT) USING avro; MERGE INTO spark_catalog.db.t USING s ON true",
        "CREATE TABLE ${sparkeks.database}.t (id INT); DELETE FROM ${sparkeks.database}.t",
        "DROP TABLE IF EXISTS t; CREATE TABLE IF NOT EXISTS t (id INT); DELETE FROM t",
        "USE sparkeks; USE spark_catalog; CREATE OR REPLACE TABLE t (id INT)",
    ],
)
def test_a_table_that_needs_iceberg_is_refused_at_its_create(checked, text):
    (finding,) = checked(text).findings
    assert (finding.severity, finding.code, finding.line) == ("error", "table-format", 1)
    assert "USING iceberg" in finding.fix


@pytest.mark.parametrize(
    "text",
    [
        "CREATE TABLE IF NOT EXISTS t (id INT); DELETE FROM t; UPDATE t SET id = 1",
        "CREATE TABLE IF NOT EXISTS t (ts TIMESTAMP) PARTITIONED BY (hours(ts))",
    ],
)
def test_a_table_that_may_exist_gets_a_warning(checked, text):
    assert [(each.severity, each.code) for each in checked(text).findings] == [("warning", "table-format")]


@pytest.mark.parametrize(
    "text",
    [
        "CREATE OR REPLACE TABLE t USING iceberg AS SELECT 1; DELETE FROM t",
        "CREATE TABLE t (id INT) PARTITIONED BY (id) USING delta; DELETE FROM t",
        "CREATE TABLE t (id INT, day DATE) PARTITIONED BY (day, bucket(4, id)); INSERT OVERWRITE t SELECT 1, null",
        "CREATE TABLE t (id INT) PARTITIONED BY (date DECIMAL(8, 0)) AS SELECT day(now())",
        "CREATE TABLE s AS SELECT 1 id; MERGE INTO t USING s ON true",
        "CREATE TABLE t (id INT); DELETE FROM other.t",
        "CREATE TABLE t (id INT); USE other; DELETE FROM t",
        "CREATE TABLE t LIKE s; DELETE FROM t",
        "CREATE OR REPLACE TABLE t SHALLOW CLONE s",
        "CREATE OR REPLACE TABLE delta.`/a/b` AS SELECT 1",
        "CREATE OR REPLACE TABLE IDENTIFIER('sparkeks.db.t') AS SELECT 1",
        "CREATE OR REPLACE TEMPORARY VIEW t AS SELECT 'CREATE OR REPLACE TABLE t'",
        "CREATE TABLE t (id INT); CONVERT TO DELTA t; DELETE FROM t",
        "CREATE TABLE t (id INT); CALL system.migrate('t'); DELETE FROM t",
        "CREATE TABLE t (id INT); ALTER TABLE t RENAME TO u; ALTER TABLE s RENAME TO t; DELETE FROM t",
        "CREATE TABLE t (id INT); DROP TABLE db.t; CREATE TABLE db.t (id INT) USING iceberg; DELETE FROM t",
        "CREATE OR REPLACE TABLE sparkeks.db.t (id INT)",
        "CREATE OR REPLACE TABLE lake.db.t (id INT)",
        "USE sparkeks; CREATE OR REPLACE TABLE db.t (id INT)",
        "USE lake.db; CREATE OR REPLACE TABLE t (id INT)",
        "SET CATALOG 'lake'; CREATE OR REPLACE TABLE t (id INT)",
        "USE ${system:catalog}; CREATE OR REPLACE TABLE t (id INT)",
        "SET spark.sql.catalog.Lake=a.B; USE Lake; CREATE OR REPLACE TABLE t (id INT)",
        "SET spark.sql.defaultCatalog=lake; CREATE OR REPLACE TABLE t (id INT)",
        "SET spark.sql.sources.default = delta; CREATE OR REPLACE TABLE t (id INT)",
    ],
)
def test_a_table_that_can_work_has_no_finding(checked, text):
    assert checked(text).findings == []


@pytest.mark.parametrize(
    "setting",
    [
        "spark.sql.sources.default=iceberg",
        "spark.sql.defaultCatalog=sparkeks",
        "spark.sql.catalog.spark_catalog=org.apache.iceberg.spark.SparkSessionCatalog",
        "spark.sql.catalog.Lake=org.apache.iceberg.spark.SparkCatalog",
    ],
)
def test_a_job_that_chooses_another_format_or_catalog_has_no_finding(checked, setting):
    assert "table-format" not in codes(checked("CREATE OR REPLACE TABLE Lake.t (id INT)", conf=[setting]))
