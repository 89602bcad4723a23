"""Jobs with dependencies, sent by a member who has only a kubeconfig."""

import io
import json
import re
import shutil
import subprocess
import tarfile
import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

from sparkeks.sandbox.instance import Instance
from tests.e2e.steps import SCRIPTS, SMALL, TEAM, eventually, job, result

# In an ELF header.
MACHINES = {"amd64": 62, "arm64": 183}


@pytest.mark.installs("index")
def test_a_project_with_a_native_and_a_pure_package(dev, ana, index):
    project = dev.project / "examples/airflow/project"
    line = [project / "summarise.py", *SMALL, "--py-files", project / "shop", "--unique"]
    line += ["--requirements", project / "requirements.txt", "--", "--day", "2026-12-01", "--output", dev.new_folder()]
    done = ana.sparkeks("submit", *line)
    assert re.search(r"^2026-12-01: 1,000 orders, \d+ cents on average", done.stdout, re.MULTILINE)
    assert " INFO " not in done.stdout and " INFO " in ana.sparkeks("logs", "summarise").stdout

    again = ana.sparkeks("render", "--upload", *line)
    assert "resolving" not in again.stderr and "hunter2" not in again.stdout and str(project) not in again.stdout
    (fetch,) = yaml.safe_load(again.stdout)["spec"]["executor"]["template"]["spec"]["initContainers"]
    archives = dict(each.split("=") for each in fetch["command"][3:])
    for architecture, machine in MACHINES.items():
        bucket, key = archives[architecture].removeprefix("s3://").split("/", 1)
        body = dev.aws.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read()
        with tarfile.open(fileobj=io.BytesIO(body)) as archive:
            assert {archive.extractfile(each).read(19)[18] for each in archive if each.name.endswith(".so")} == {
                machine
            }

    dev.apply(again.stdout)
    assert "1,000 orders" in ana.sparkeks("logs", "summarise", "--follow").stdout
    assert [each["job"] for each in json.loads(ana.sparkeks("jobs", "--json").stdout)["jobs"]] == ["summarise"] * 2
    groups = json.loads(ana.sparkeks("costs", "--since", "1d", "--json").stdout)["groups"]
    (ours,) = (group for group in groups if group["job"] == "summarise")
    assert ours["runs"] >= 2 and ours["usd"] > 0


# The operator looks these files up with its own spark-submit, and the real operator has Spark 4.0.
@pytest.mark.runtimes("4.0")
def test_a_line_for_spark_submit_with_a_second_jar_a_file_an_archive_and_a_secret(dev, ana):
    folder, jars = ana.folder, Instance.current().packages("spark-4.1") / "pyspark/jars/*"
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", folder, SCRIPTS / "Lookup.java"], check=True)
    for jar, member in (("app.jar", "Lookup.class"), ("second.jar", "Second.class")):
        with zipfile.ZipFile(folder / jar, "w") as archive:
            archive.write(folder / member, member)
    with zipfile.ZipFile(folder / "units.zip", "w") as archive:
        archive.writestr("unit.txt", "EUR")
    (folder / "rate.txt").write_text("1.5")
    (folder / "job.properties").write_text("spark.ours yes\nspark.yarn.maxAppAttempts 1\n")
    remote = f"{dev.new_folder('s3')}/units.zip"
    ana.run("aws", "s3", "cp", "units.zip", remote)
    line = f"""--master yarn --deploy-mode cluster --class Lookup --name Lookup --queue etl --num-executors 1
        --executor-cores 1 --executor-memory 1G --driver-memory 1G --properties-file job.properties --jars second.jar
        --files rate.txt --archives {remote}#units --env MODE=$(HOME) --secret TOKEN=api/token
        app.jar --name x""".split()

    dev.kubectl("delete", "secret", "api", "-n", TEAM, "--ignore-not-found")
    refused = ana.sparkeks("submit", *line, check=False)
    assert "there is no Secret api" in refused.stderr and not dev.get("sparkapplications")
    ana.run("kubectl", "create", "secret", "generic", "api", "-n", TEAM, "--from-literal=token=t0k")
    found = "second 1.5 EUR $(HOME) t0k"
    assert result(ana.sparkeks("submit", *line)) == f"{found}|{found}|yes|--name,x"


BESIDE_THE_JOB = """
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rates}
data: {rate: "1.5"}
---
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {token: t0k}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: notes}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""


def test_a_file_with_a_config_map_a_secret_and_a_claim_on_a_read_only_root(dev, ana):
    volumes = [
        {"name": "rates", "configMap": {"name": "rates"}},
        {"name": "notes", "persistentVolumeClaim": {"claimName": "notes"}},
    ]
    both = {
        "securityContext": {"readOnlyRootFilesystem": True},
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "shop", "key": "token"}}}],
        "volumeMounts": [{"name": "rates", "mountPath": "/etc/rates"}],
    }
    manifest = job("objects", SCRIPTS / "read_objects.py", executor=both, volumes=volumes)
    on_driver = [*both["volumeMounts"], {"name": "notes", "mountPath": "/notes"}]
    manifest["spec"]["driver"] |= both | {"volumeMounts": on_driver}
    (file := ana.folder / "objects.yaml").write_text(yaml.safe_dump(manifest) + BESIDE_THE_JOB)
    objects = ("configmap/rates", "secret/shop", "persistentvolumeclaim/notes")
    try:
        refused = ana.sparkeks("submit", file, check=False)
        assert "there is no PersistentVolumeClaim notes" in refused.stderr and "ask an admin" in refused.stderr
        assert not dev.kubectl("get", *objects, "-n", TEAM, "--ignore-not-found").stdout
        assert result(dev.submit(file)) == "1.5 t0k read-only|1.5 t0k read-only|run 1"

        file.write_text(file.read_text().replace('"1.5"', '"2.5"').replace("t0k", "n3w"))
        assert result(ana.sparkeks("submit", file, "--replace")) == "2.5 n3w read-only|2.5 n3w read-only|run 2"

        dev.cancel("objects")
        dev.kubectl("delete", *objects, "-n", TEAM)
        dev.apply(dev.sparkeks("render", "--upload", file).stdout)
        assert result(ana.sparkeks("logs", "objects", "--follow")) == "2.5 n3w read-only|2.5 n3w read-only|run 1"
    finally:
        dev.kubectl("delete", "sparkapplication/objects", *objects, "-n", TEAM, "--ignore-not-found")


def test_a_sql_file_prints_each_result(dev, ana, glue):
    file = shutil.copy(dev.project / "examples/daily.sql", ana.folder / "My report.sql")
    with file.open("a") as more:
        more.write("SELECT '${odd}' AS odd, '${sparkeks.team}' AS team")
    odd = "it's; \\ ${day} $(HOME)"
    printed = ana.sparkeks("submit", file, *SMALL, "--var", "day=2026-12-01", "--var", f"odd={odd}").stdout
    assert re.findall(r"^\|(page-\d)\|(\d+)", printed, re.MULTILINE) == [
        ("page-0", "34"),
        ("page-1", "33"),
        ("page-2", "33"),
    ]
    assert f"|{odd}|{TEAM}|" in printed
    assert len(glue.rows("visits")) == 3


def test_a_scheduled_run_gets_its_date_and_every_attempt_is_paid_for(dev):
    (script := dev.project / "dated.py").write_text(
        "import sys\nfrom pyspark.sql import SparkSession\n"
        "SparkSession.builder.getOrCreate().range(1).count()\nprint('RESULT', *sys.argv[1:])\nsys.exit(1)"
    )
    manifest, zone = job("dated", script, arguments=["${sparkeks.date}", "${sparkeks.time}"]), "Pacific/Kiritimati"
    schedule = {"schedule": "* * * * *", "timeZone": zone, "concurrencyPolicy": "Forbid", "template": manifest["spec"]}
    dev.submit(manifest | {"kind": "ScheduledSparkApplication", "spec": schedule}, "--retries", 1)
    try:
        run = eventually(lambda: dev.get("sparkapplications"))[0]["metadata"]
        dev.kubectl(
            "patch", "scheduledsparkapplication/dated", "-n", TEAM, "--type=merge", '-p={"spec":{"suspend":true}}'
        )
        eventually(lambda: dev.state(run["name"]) == "FAILED", 600)
        created = datetime.fromisoformat(run["creationTimestamp"]).astimezone(ZoneInfo(zone))
        assert result(dev.sparkeks("logs", run["name"])) == f"{created:%F} {created:%FT%H:%M}:00+14:00"
        report = json.loads(dev.sparkeks("report", run["name"], "--json").stdout)
        assert report["attempts"] == 2
        assert report["usd"] == pytest.approx(sum(each["usd"] for each in report["attempt_costs"]), abs=1e-5)
    finally:
        dev.cancel("dated")
