"""Deploys a stack with the code of a release, so that a test can upgrade it."""

import io
import shutil
import subprocess
import tarfile
from contextlib import contextmanager

import pytest

from sparkeks.base.shipped import shipped
from tests.e2e.sandboxes import deployment


@contextmanager
def deployed_by(release, name):
    archive = subprocess.run(["git", "archive", release], cwd=shipped(), capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone does not have the released commit {release}")
    with deployment(name, "dev") as dev:
        # As in a clone, the packages in the project's folder come before the installed ones.
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as released:
            released.extractall(dev.project, filter="tar")
        dev.up()
        yield dev


def use_working_tree(dev):
    for package in ("sparkeks", "components"):
        shutil.rmtree(dev.project / package)
