"""Declares the codes that `check` reports, and collects the functions that look for mistakes."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Rule:
    """A kind of finding. The summary is its line in docs/checks.md, and the module decides its section there."""

    summary: str
    module: str


DECLARED: dict[str, Rule] = {}


def rule(code: str, summary: str) -> Callable[[F], F]:
    """Declare a code on the function that chiefly reports it. Any other function may then report it too."""

    def declare(function: F) -> F:
        if code in DECLARED:
            raise ValueError(f"{DECLARED[code].module} already declares the rule {code}")
        DECLARED[code] = Rule(summary, function.__module__)
        return function

    return declare


class Checks(Generic[P, R]):
    """A decorator that collects checks with the same arguments, which are in the modules of the given packages."""

    def __init__(self, *packages: str) -> None:
        self._packages = packages
        self._functions: list[Callable[P, R]] = []

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        self._functions.append(function)
        return function

    def found(self) -> list[Callable[P, R]]:
        """Return the checks in an order that does not depend on which module was imported first."""
        import_modules(*self._packages)
        return sorted(self._functions, key=lambda function: function.__module__)


@functools.cache
def import_modules(*packages: str) -> None:
    """Import every module of the packages, so that its decorators run."""
    for package in packages:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)
