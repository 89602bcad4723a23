"""What a company has beside its cluster: PostgreSQL, Kafka, package indexes and Airflow. Start them in a sandbox."""

import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sparkeks.base.commands import call
from sparkeks.image import maven
from sparkeks.model.runtime import PYTHON, Jar
from sparkeks.sandbox.instance import HOST
from sparkeks.toolchain import conda
from sparkeks.toolchain.tool import Tool
from tests.e2e.steps import eventually

_POM = Path(__file__).with_name("pom.xml").read_text()
_ROOT = Path(__file__).resolve().parents[3]
_NEEDS = (_ROOT / "examples/airflow/project/requirements.txt").read_text()
_AIRFLOW = "apache-airflow==3.3.2"
# Older than the image's.
OWN_ICEBERG = Jar("org.apache.iceberg", "iceberg-spark-runtime-4.0_2.13", "1.10.0")
# PostgreSQL refuses to run as root.
_NOT_ROOT = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


def _repository(folder):
    maven.fetch([OWN_ICEBERG], Path(folder, *OWN_ICEBERG.group.split("."), OWN_ICEBERG.artifact, OWN_ICEBERG.version))


def _index(folder):
    """The example project's packages, for both architectures."""
    for line in _NEEDS.split():
        for machine in ("x86_64", "aarch64"):
            target = ["--platform", f"manylinux2014_{machine}", "--python-version", PYTHON, "--no-deps"]
            call([sys.executable, "-m", "pip", "download", *target, "--dest", folder / line.partition("=")[0], line])


def _airflow(folder):
    call([sys.executable, "-m", "uv", "venv", "--python", sys.executable, folder])
    call([sys.executable, "-m", "uv", "pip", "install", "--python", folder, "-e", f"{_ROOT}[airflow]", _AIRFLOW])


POSTGRESQL = conda.tool("postgresql", "PostgreSQL", "postgresql=18.6")
KAFKA = Tool("kafka", "a Kafka broker", _POM, partial(maven.run, _POM))
REPOSITORY = Tool("repository", "an older Iceberg", str(OWN_ICEBERG), _repository)
INDEX = Tool("index", "the example's wheels", _NEEDS, _index)
AIRFLOW = Tool("airflow", "Airflow", f"{_AIRFLOW} {_ROOT} {sys.version}", _airflow)
ALL = [POSTGRESQL, KAFKA, REPOSITORY, INDEX, AIRFLOW]


def _answers(port):
    with socket.socket() as probe:
        return not probe.connect_ex((HOST, port))


@contextmanager
def serving(command, port, **options):
    with subprocess.Popen(command, **options) as server:
        try:
            eventually(lambda: server.poll() is not None or _answers(port))
            assert server.poll() is None, command
            yield f"{HOST}:{port}"
        finally:
            server.terminate()


@contextmanager
def postgresql(folder, password, statements):
    """Yields the login, with the keys of a secret that RDS writes."""
    programs, data = POSTGRESQL.folder / "bin", folder / "data"
    (folder / "password").write_text(password)
    call([*_NOT_ROOT, programs / "initdb", "-U", "shop", "--pwfile", folder / "password", data])
    (data / "pg_hba.conf").write_text("local all all trust\nhost all all all scram-sha-256\n")
    with serving([*_NOT_ROOT, programs / "postgres", "-D", data, "-h", HOST, "-k", folder], 5432):
        eventually(lambda: not subprocess.run([programs / "pg_isready", "-h", folder]).returncode)
        call([programs / "psql", "-h", folder, "-U", "shop", "-d", "postgres", "-c", statements])
        yield {"host": HOST, "port": 5432, "dbname": "postgres", "username": "shop", "password": password}


@contextmanager
def kafka(folder):
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{HOST}:9092,CONTROLLER://127.0.0.1:9093",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": "1@127.0.0.1:9093",
        "log.dirs": folder / "logs",
        "num.partitions": 3,
        "offsets.topic.replication.factor": 1,
    }
    (file := folder / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", KAFKA.folder / "*"]
    call([*java, "kafka.tools.StorageTool", "format", "--config", file, "--cluster-id", uuid.uuid4().hex[:22]])
    with serving([*java, "kafka.Kafka", file], 9092) as address:
        yield address


def web(tool):
    return serving([sys.executable, "-m", "http.server", "--bind", HOST, "-d", tool.folder, "8081"], 8081)
