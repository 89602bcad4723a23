"""The image's connectors, against real servers, with no setting in the job."""

import json
import re
import uuid

import pytest
from kafka import KafkaProducer

from sparkeks.model.runtime import RUNTIMES
from tests.e2e.steps import SCRIPTS, SMALL, TEAM, eventually, job, result
from tests.e2e.team import everyday, servers
from tests.e2e.team.conftest import LAKE


@pytest.mark.runtimes(*RUNTIMES)
@pytest.mark.parametrize("line", RUNTIMES)
def test_everyday_statements_work_under_the_default_catalog(dev, glue, ana, line):
    done = ana.sparkeks("submit", everyday.SCRIPT, *SMALL, "--spark", line, "--", dev.new_folder())
    everyday.check(done)
    assert glue.names() == ["days", "outside", "words"]


def test_a_job_can_opt_out_of_the_catalog(dev, glue):
    done = dev.submit(SCRIPTS / "save_as_table.py", *SMALL, "--conf", "spark.sql.catalogImplementation=in-memory")
    assert (result(done), glue.names()) == ("3", [])


def test_a_session_uses_hive_tables_views_and_iceberg_by_name(dev, glue):
    text = """
    CREATE TABLE hives STORED AS PARQUET AS SELECT 1 AS id;
    CREATE TABLE ice USING iceberg AS SELECT 20 AS id;
    CREATE VIEW both_formats AS SELECT * FROM hives UNION ALL SELECT * FROM ice;
    SELECT sum(id) FROM both_formats
    """
    dev.sparkeks("session start", "--name", "desk", *SMALL)
    assert "|21 " in dev.sparkeks("sql", "--name", "desk", "--team", TEAM, text).stdout
    assert glue.names() == ["both_formats", "hives", "ice"]


def test_a_delta_merge(dev):
    log = dev.submit("examples/delta-merge.yaml").stdout
    assert "Before the merge: 100 products, 1000 in stock\n" in log
    assert "After the merge: 120 products, 1150 in stock\n" in log


def test_a_delta_commit_never_replaces_another_jobs(dev):
    assert json.loads(result(dev.submit(SCRIPTS / "delta_commits.py", *SMALL, "--", dev.new_folder()))) == {
        "store": "sparkeks.delta.S3LogStore",
        "second": "java.nio.file.FileAlreadyExistsException",
        "kept": "first",
    }


@pytest.mark.installs("postgresql")
def test_postgresql_with_its_password_in_a_secret(dev, glue, calls, tmp_path):
    table = "CREATE TABLE customers AS SELECT n AS id, 'Zoë ' || n AS name FROM generate_series(1, 500) n"
    with servers.postgresql(tmp_path, password := f"p$(a)'{uuid.uuid4().hex}", table) as login:
        secrets, name = dev.aws.client("secretsmanager"), f"{TEAM}/shop-db"
        secrets.create_secret(Name=name, SecretString=json.dumps(login))
        try:
            log = dev.submit("examples/jdbc-read.yaml").stdout
        finally:
            secrets.delete_secret(SecretId=name, ForceDeleteWithoutRecovery=True)
    assert "Copied 500 rows" in log and password not in log
    assert {(row["id"], row["name"]) for row in glue.rows("customers")} == {(n, f"Zoë {n}") for n in range(1, 501)}
    made = calls()
    assert "secretsmanager:GetSecretValue" in made.actions("pods")
    assert "secretsmanager" in made.denied_services


@pytest.mark.installs("kafka")
def test_a_stream_loses_and_repeats_no_row_when_its_driver_is_killed(dev, glue, tmp_path):
    sent = []

    def send_and_read():
        for _ in range(25):
            sent.append(str(len(sent)))
            producer.send("clicks", sent[-1].encode())
        producer.flush()
        return glue.rows("clicks")

    with servers.kafka(tmp_path) as brokers:
        producer = KafkaProducer(bootstrap_servers=brokers)
        send_and_read()
        arguments = (brokers, "clicks", "clicks", dev.new_folder(), "--every", 0)
        dev.submit("examples/kafka-stream.yaml", "--detach", "--", *arguments)
        eventually(lambda: len(send_and_read()) > len(sent) - 100 > 0, 600)
        killed = dev.get("pod", "kafka-stream-driver")["metadata"]["uid"]
        dev.kill_driver("kafka-stream")
        before = len(sent)
        eventually(lambda: len(send_and_read()) > before + 100, 600)
        eventually(lambda: len(glue.rows("clicks")) >= len(sent))
        producer.close()
        assert dev.get("pod", "kafka-stream-driver")["metadata"]["uid"] != killed
    assert sorted(row["value"] for row in glue.rows("clicks")) == sorted(sent)


@pytest.mark.runtimes("4.0")
@pytest.mark.installs("repository")
def test_a_jobs_own_iceberg_wins_and_its_aws_bundle_is_left_out(dev, glue):
    own = servers.OWN_ICEBERG
    packages = [f"{own.group}:{name}:{own.version}" for name in (own.artifact, "iceberg-aws-bundle")]
    with servers.web(servers.REPOSITORY) as address:
        deps = {"packages": packages, "repositories": [f"http://{address}"]}
        done = dev.submit(job("own", "iceberg_merge.py", sparkVersion="4.0", deps=deps, arguments=["1"]))
    assert re.search(r"note: .*iceberg-aws-bundle is left out", done.stderr)
    assert len(glue.rows("orders")) == 100
    assert f"Apache Iceberg {own.version} " in glue.table("orders").current_snapshot().summary["iceberg-version"]


def test_the_sdks_modules_sign_in_to_msk_and_assume_a_role(dev):
    done = dev.submit(SCRIPTS / "sign_in.py", *SMALL, "--", dev.new_folder(), LAKE)
    assert json.loads(result(done)) == {"msk": ["kafka-cluster:Connect", True], "container": True, "assumed": True}
