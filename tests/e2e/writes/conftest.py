"""Real Spark with a completed job's settings and the image's jars, against moto in a private network namespace."""

import json
import os
import re
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from sparkeks.features.comet.settings import PLUGIN as COMET
from sparkeks.features.rapids.settings import PLUGIN as RAPIDS
from sparkeks.image import context
from sparkeks.model import image
from sparkeks.model.platform import Grant
from sparkeks.model.runtime import PYTHON, RUNTIMES
from sparkeks.sandbox import tools
from tests.jobs.support import codes, reviewed, spec_of

HERE = Path(__file__).parent
AWS = "http://127.0.0.1:5000"
_CLUSTER_ONLY = re.compile(r"spark\.(kubernetes|executor|driver|dynamicAllocation|decommission|storage|ui|metrics)\.")
# The first two are as the sandbox's images have them.
_SITE = f"""<configuration>
<property><name>fs.s3a.endpoint</name><value>{AWS}</value></property>
<property><name>fs.s3a.path.style.access</name><value>true</value></property>
<property><name>fs.s3a.bucket.sealed.endpoint</name><value>https://127.0.0.1:5443</value></property>
</configuration>"""
_SMALL = {
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def _tool(name):
    tool = next(each for each in tools.required(rapids=True) if each.name == name)
    tool.install(print)
    return tool.folder


@pytest.fixture(scope="session")
def platform(stacks):
    """`dev` with every runtime and no Glue catalog. Its team may write to a bucket that has a KMS key."""
    dev = stacks["dev"]
    changes = {"runtimes": tuple(RUNTIMES), "catalog": dev.settings.catalog.model_copy(update={"glue": False})}
    offline = replace(dev, settings=dev.settings.model_copy(update=changes)).offline_platform()
    grant = Grant(bucket="sealed", prefix="", access="write", kms_key="arn:aws:kms:us-west-2:123456789012:key/sealed")
    return offline.model_copy(update={"teams": (offline.teams[0].model_copy(update={"grants": (grant,)}),)})


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """A folder with the emulator's key and certificate, and a trust store for Java."""
    folder = tmp_path_factory.mktemp("tls")
    for command in (
        "openssl req -x509 -nodes -subj /CN=moto -addext subjectAltName=IP:127.0.0.1 -keyout moto.key -out moto.crt",
        "keytool -importcert -noprompt -file moto.crt -keystore trusted.p12 -storepass trusted",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def run_job(platform, tls, tmp_path_factory):
    """Runs a script of jobs/ once, and returns what each of its cases gave."""

    @cache
    def parts(line):
        base, jars = _tool(f"spark-{line}"), _tool(f"jars-{line}")
        home, classes = base / f"lib/python{PYTHON}/site-packages/pyspark", tmp_path_factory.mktemp("classes")
        context.compile_classes(home / "jars", jars, classes)
        return base / "bin/python", home, (jars, classes)

    @cache
    def run(line, script, patch="", own_delta=False):
        python, home, folders = parts(line)
        job = reviewed(platform, f"sparkVersion: {RUNTIMES[line].spark}", patch)
        assert codes(job, "error") == []
        spec, work = spec_of(job), tmp_path_factory.mktemp(f"{script}-{line}-")
        conf = spec["sparkConf"] | {f"spark.hadoop.{key}": value for key, value in spec.get("hadoopConf", {}).items()}
        conf = {key: value for key, value in conf.items() if not _CLUSTER_ONLY.match(key)} | _SMALL
        connectors = ["iceberg", "delta", *(["comet"] if COMET in conf.get("spark.plugins", "") else [])]
        if RAPIDS in conf.get("spark.plugins", ""):
            folders += (_tool("rapids"),)
        if own_delta:
            connectors.remove("delta")
            conf["spark.jars"] = ",".join(str(jar) for each in folders for jar in each.glob("connectors/delta/*.jar"))
        class_path = [*folders, *(each / image.CONNECTORS_FOLDER / name for each in folders for name in connectors)]
        (work / "core-site.xml").write_text(_SITE)
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(work),
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "HADOOP_CONF_DIR": str(work),
            image.CLASS_PATH_VARIABLE: os.pathsep.join(f"{folder}/*" for folder in class_path),
            "PYSPARK_PYTHON": str(python),
            "PYTHONPATH": str(HERE.parent / "scripts"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CA_BUNDLE": str(tls / "moto.crt"),
            "AWS_ENDPOINT_URL": AWS,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{AWS}/credentials",
            "AWS_REGION": platform.region,
            **{
                variable["name"]: variable["value"] for variable in spec["driver"].get("env", ()) if "value" in variable
            },
        }
        command = ["unshare", "--map-root-user", "--net", _tool("emulator") / "bin/python", HERE / "emulator.py"]
        java = f"-XX:TieredStopAtLevel=1 -Djavax.net.ssl.trustStore={tls}/trusted.p12"
        java += " -Djavax.net.ssl.trustStorePassword=trusted -XX:+UseSerialGC"
        command += [platform.bucket, tls, home / "bin/spark-submit", "--master=local[3]", "--driver-java-options", java]
        command += [part for key, value in conf.items() for part in ("--conf", f"{key}={value}")]
        command += [HERE / "jobs" / f"{script}.py", platform.url(platform.teams[0], "data")]
        with (work / "log").open("w") as log:
            done = subprocess.run(command, cwd=work, env=env, stdout=log, stderr=subprocess.STDOUT)
        printed = (work / "log").read_text()
        assert done.returncode == 0, printed[-8000:]
        return dict(json.loads(result) for result in re.findall(r"^CASE (.*)", printed, re.MULTILINE))

    return run
