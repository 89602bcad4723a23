"""Deploys a stack with the code of a release, so that a test can upgrade it."""

import io
import shutil
import subprocess
import tarfile
from contextlib import contextmanager

from sparkeks.base.shipped import shipped
from tests.e2e.sandboxes import deployment, unavailable


@contextmanager
def deployed_by(release, name, runtime):
    """Yield the release's `dev` stack, which uses this runtime. Afterwards, a destroy must leave nothing."""
    archive = subprocess.run(["git", "archive", release], cwd=shipped(), capture_output=True)
    if archive.returncode:
        unavailable(f"this clone does not have the released commit {release}")
    with deployment(name, "dev", runtimes=(runtime,)) as dev:
        # As in a clone, the packages in the project's folder come before the installed ones.
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as released:
            released.extractall(dev.project, filter="tar")
        dev.up()
        yield dev
        dev.destroy_leaves_nothing()


def use_working_tree(dev):
    for package in ("sparkeks", "components"):
        shutil.rmtree(dev.project / package)
