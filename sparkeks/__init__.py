"""Spark, with GPUs, on Amazon EKS. The names in `__all__` are the public API, which docs/python.md describes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparkeks.base.findings import Finding, InputError, UserError
    from sparkeks.client import CheckResult, Client
    from sparkeks.cluster.apps import NameInUse, NoSuchJob
    from sparkeks.run.handle import JobFailed, Run
    from sparkeks.run.listener import Listener

__all__ = [
    "CheckResult",
    "Client",
    "Finding",
    "InputError",
    "JobFailed",
    "Listener",
    "NameInUse",
    "NoSuchJob",
    "Run",
    "UserError",
]
_MODULES = {
    "CheckResult": "client",
    "Client": "client",
    "Finding": "base.findings",
    "InputError": "base.findings",
    "JobFailed": "run.handle",
    "Listener": "run.listener",
    "NameInUse": "cluster.apps",
    "NoSuchJob": "cluster.apps",
    "Run": "run.handle",
    "UserError": "base.findings",
}


def __getattr__(name: str) -> Any:
    """Nothing is imported until it is asked for, so that each command pays for its own imports alone."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("sparkeks")
    if name in _MODULES:
        return getattr(importlib.import_module(f"sparkeks.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
