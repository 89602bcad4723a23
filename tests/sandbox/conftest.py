import itertools
import subprocess
import sys
from contextlib import contextmanager

import boto3
import pytest
from botocore.config import Config

_NUMBERS = itertools.count()


def connect(url, service, keys=("testing", "testing"), region="us-west-2", attempts=1):
    """A client that sends whatever it is given, as the Java SDK does."""
    config = Config(parameter_validation=False, retries={"total_max_attempts": attempts, "mode": "standard"})
    return boto3.Session(*keys, region_name=region).client(service, endpoint_url=url, config=config)


@contextmanager
def standalone(root, *options):
    """Start the emulator, and yield its URL."""
    command = [sys.executable, "-m", "sparkeks.sandbox.cloud.standalone", "0", *map(str, options)]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            yield url
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def url(root):
    with standalone(root) as started:
        yield started


@pytest.fixture(scope="session")
def glue(url):
    return connect(url, "glue")


@pytest.fixture
def db(glue):
    """The arguments that name a new, empty database."""
    name = f"db{next(_NUMBERS)}"
    glue.create_database(DatabaseInput={"Name": name})
    return {"DatabaseName": name}
