"""Kubernetes quantities and Spark sizes, which differ: `4096m` is 4.096 in one and 4 GiB in the other."""

import math
import operator
import re
from dataclasses import dataclass
from decimal import Decimal

MIB = 1024**2
GIB = 1024**3

_QUANTITY = re.compile(r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([KMGTPE]i|[eE][-+]?[0-9]{1,2}|[numkMGTPE]|)")
_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SPARK_SIZE = re.compile(r"([0-9]{1,18})(?:([kmgtp])b?|(b))?")


def parse_quantity(value: str | float) -> Decimal:
    """Return a Kubernetes quantity in its base unit (cores or bytes). Raises `ValueError`."""
    match = _QUANTITY.fullmatch(str(value).strip())
    if not match:
        raise ValueError(f"`{value}` is not a Kubernetes quantity such as 500m, 4 or 16Gi")
    number, suffix = Decimal(match[1]), match[2]
    if suffix.endswith("i"):
        return number * Decimal(1024) ** ("KMGTPE".index(suffix[0]) + 1)
    return number.scaleb(_EXPONENTS[suffix] if suffix in _EXPONENTS else int(suffix[1:]))


def quantity_millicores(value: str | float) -> int:
    return math.ceil(parse_quantity(value) * 1000)


def quantity_mib(value: str | float) -> int:
    return math.ceil(parse_quantity(value) / MIB)


def spark_size_bytes(value: str | int, default_unit: str = "m") -> int:
    """Parse a whole number and a binary unit, as Spark's `JavaUtils.byteStringAs` does. Raises `ValueError`."""
    match = _SPARK_SIZE.fullmatch(str(value).strip().lower())
    if not match:
        raise ValueError(f"`{value}` is not a Spark size such as 512m or 4g")
    return int(match[1]) << 10 * "bkmgtp".index(match[2] or match[3] or default_unit)


def visible_memory_mib(memory_mib: int, arch: str) -> int:
    """Return Karpenter's estimate of how much of an instance's memory the kubelet finds."""
    memory = memory_mib - (64 if arch == "arm64" else 0)  # Graviton keeps 64 MiB for itself
    return memory - math.ceil(memory * 0.075)


@dataclass(frozen=True)
class Resources:
    """What a pod asks for, or what a node offers. One pod counts as `pods=1`."""

    cpu_millicores: int = 0
    memory_mib: int = 0
    gpus: int = 0
    disk_mib: int = 0
    pods: int = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(*map(operator.add, vars(self).values(), vars(other).values()))

    def __mul__(self, count: int) -> "Resources":
        return Resources(*(amount * count for amount in vars(self).values()))

    def __sub__(self, other: "Resources") -> "Resources":
        return self + other * -1

    def holds(self, request: "Resources") -> int:
        """Return how many copies of a request fit in these resources. The request must not be empty."""
        pairs = zip(vars(self).values(), vars(request).values(), strict=True)
        return max(0, min(have // want for have, want in pairs if want))
