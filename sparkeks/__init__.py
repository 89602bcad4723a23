"""Spark, with GPUs, on Amazon EKS."""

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
# The quickest to import come first.
_MODULES = ("base.findings", "client", "cluster.apps", "run.handle")


def __getattr__(name: str) -> Any:
    """Nothing is imported until it is asked for, so that each command pays for its own imports alone."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("sparkeks")
    for module in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"sparkeks.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
