"""Puts the test process itself in a sandbox, so that boto3 and all that it starts reach nothing else."""

import ctypes
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

from sparkeks.base.cache import cache_folder
from sparkeks.sandbox import lifecycle
from sparkeks.sandbox.instance import Instance
from tests.e2e.steps import Deployment
from tests.projects import copy_project

# Leaves each sandbox running, and takes one that is running as it is.
KEEP = bool(os.environ.get("SPARKEKS_E2E_KEEP"))
UPSTREAM = Path(__file__).resolve().parents[3] / "shared/upstream/charts"


def options(rapids=False, gpu_packages=()):
    """The real charts where there is a mirror; else placeholders, with the real CRDs where those are."""
    mirror = os.environ.get("SPARKEKS_CHART_MIRROR")
    crds = UPSTREAM if UPSTREAM.is_dir() else None
    return lifecycle.Options(Path(mirror) if mirror else None, crds, rapids, gpu_packages)


def require_sandbox():
    if reason := lifecycle.obstacle(options()):
        pytest.skip(f"no sandbox here: {reason}")


def _join(network):
    if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), 0):
        raise OSError(ctypes.get_errno(), "setns")


@contextmanager
def deployment(name, stack, rapids=False, gpu_packages=()):
    """A copy of the shipped project in an empty account. Nothing is deployed yet; `before` is what AWS holds."""
    require_sandbox()
    instance = Instance(f"e2e-{name}")
    project = cache_folder() / "projects" / name
    if not KEEP:
        lifecycle.down(instance)
    try:
        lifecycle.up(instance, options(rapids, gpu_packages), print)
        print(lifecycle.parts(instance))
        with (
            Path("/proc/thread-self/ns/net").open() as outside,
            Path(f"/proc/{instance.daemon.pid}/ns/net").open() as inside,
            mock.patch.dict(os.environ, instance.environment(), clear=True),
        ):
            _join(inside)
            try:
                made = Deployment(copy_project(project), stack)
                made.before = made.inventory()
                yield made
            finally:
                _join(outside)
    finally:
        if not KEEP:
            lifecycle.down(instance)
            shutil.rmtree(project, ignore_errors=True)
