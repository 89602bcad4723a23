import os
import subprocess
import sys
from pathlib import Path

import pytest

from sparkeks.model.project import load_stack
from tests.projects import copy_project

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(autouse=True)
def _no_real_account(monkeypatch, tmp_path_factory, request):
    """No test may find the developer's credentials, cluster or selected stack."""
    if request.node.get_closest_marker("real_account"):
        return  # that test asks first
    for name in list(os.environ):
        if name.startswith(("AWS_", "PULUMI_")):
            monkeypatch.delenv(name)
    nowhere = str(tmp_path_factory.getbasetemp() / "nowhere")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "DOCKER_CONFIG", "KUBECONFIG", "PULUMI_HOME"):
        monkeypatch.setenv(name, nowhere)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def upstream():
    """Upstream's chart values, CRDs, IAM policies and EC2 data, which a clone does not have."""
    folder = ROOT.parent / "shared" / "upstream"
    if not folder.is_dir():
        pytest.skip("upstream's reference data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def stacks():
    return {name: load_stack(ROOT, name) for name in ("dev", "prod", "autoscaler")}


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A project with the released stack and pool files."""
    from tests.release.surface import stored_project

    return stored_project(ROOT / "tests/release/v1", tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def plans(stacks):
    """Each shipped stack's resources, planned when first asked for."""
    from sparkeks.plan.engine import plan_program

    class Plans(dict):
        def __missing__(self, name):
            return self.setdefault(name, plan_program(stacks[name].directory, name).resources)

    return Plans()


@pytest.fixture
def project(tmp_path):
    """A copy of the shipped project that a test may edit."""
    return copy_project(tmp_path / "project")


@pytest.fixture(scope="session")
def cli():
    """Runs `sparkeks` in a process of its own."""

    def run(*args, cwd=ROOT):
        command = [sys.executable, "-m", "sparkeks", *map(str, args)]
        result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run
