"""Real Spark with a completed job's settings and the image's jars, against moto in a private network namespace."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from sparkeks.model.platform import Grant
from tests.e2e import spark

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def platform():
    """Return `dev` with every runtime and no Glue catalog. Its team may write to a bucket that has a KMS key."""
    offline = spark.platform(glue=False)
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
    """Return a function that runs a script of jobs/ once, and returns what each of its cases gave."""

    @cache
    def run(line, script, patch="", own_delta=False):
        spec, conf, jars = spark.complete(platform, line, patch, ("delta",) if own_delta else ())
        variables = {
            "PYTHONPATH": str(HERE.parent / "scripts"),
            "AWS_CA_BUNDLE": str(tls / "moto.crt"),
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{spark.AWS}/credentials",
            **{each["name"]: each["value"] for each in spec["driver"].get("env", ()) if "value" in each},
        }
        trust = f"-Djavax.net.ssl.trustStore={tls}/trusted.p12 -Djavax.net.ssl.trustStorePassword=trusted"
        options = ["--master=local[3]", "--driver-java-options", f"{spark.QUICK_START} {trust}"]
        printed = spark.submit(
            line,
            tmp_path_factory.mktemp(f"{script}-{line}-"),
            conf | {"spark.sql.shuffle.partitions": "1"},
            jars,
            [*options, HERE / "jobs" / f"{script}.py", platform.url(platform.teams[0], "data")],
            beside=[HERE / "emulator.py", platform.bucket, tls],
            variables=variables,
            site={"fs.s3a.bucket.sealed.endpoint": "https://127.0.0.1:5443"},
        )
        return dict(json.loads(result) for result in re.findall(r"^CASE (.*)", printed, re.MULTILINE))

    return run
