"""Functions that each read one kind of value from a job's text, and return it in the form that Spark takes."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

from sparkeks.base.sizes import parse_quantity, spark_size_bytes

Reader = Callable[[str], str]

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,15})?|\.[0-9]{1,15}) ?([kmgtp])(i?)b?")
_LEAST_MIB = 256
_NUMBER = re.compile(r"\+?([0-9]{1,9}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9])?")


class Unreadable(Exception):
    def __init__(self, reason: str, fix: str) -> None:
        self.reason, self.fix = reason, fix


def size(text: str, unit: str = "m") -> str:
    """Return the size as Spark takes it. `4Gi` and `1.5g` have one meaning each, though Spark reads neither."""
    try:
        spark_size_bytes(text)
    except ValueError:
        if not (match := _SIZE.fullmatch(text.lower())):
            raise Unreadable("which is not a size", "write it like 512m or 4g") from None
        return f"{math.ceil(Decimal(match[1]) * spark_size_bytes(f'1{match[2]}') / spark_size_bytes(f'1{unit}'))}{unit}"
    return text


def other_size(text: str) -> str:
    return size(text, "k" if "k" in text.lower() else "m")


def _with_unit(digits: str) -> str:
    """Return a fix that adds the unit in which a pod could have that much memory."""
    unit = "b" if len(digits) > 7 else "m" if float(digits) >= _LEAST_MIB else "g"
    return f"write {digits}{unit}"


def heap(text: str) -> str:
    if text.isascii() and text.isdigit():
        raise Unreadable("a number without a unit", _with_unit(text))
    return size(text)


def size_in_bytes(text: str) -> str:
    if text.isascii() and text.isdigit() and len(text) < 7 and text.strip("0"):
        raise Unreadable("which Spark reads as bytes", _with_unit(text))
    return size(text)


def whole(least: int) -> Reader:
    def read(text: str) -> str:
        digits = text.removesuffix(".0")
        if not re.fullmatch(r"[0-9]{1,10}", digits) or not least <= int(digits) < 2**31:
            raise Unreadable(f"but must be a whole number, {least} or more", f"write it like {max(least, 1)}")
        return digits

    return read


def gpu_count(text: str) -> str:
    if _NUMBER.fullmatch(text) and float(text) % 1:
        fix = "give each executor 1 GPU; for a fraction of one, use a MIG pool"
        raise Unreadable("but executors cannot share a GPU", fix)
    return whole(0)(text)


def number(text: str) -> str:
    if not _NUMBER.fullmatch(text):
        raise Unreadable("but must be a number, 0 or more", "write it like 0.25")
    return text


def positive(text: str) -> str:
    if not _NUMBER.fullmatch(text) or not float(text):
        raise Unreadable("but must be a number above 0", "write it like 0.25")
    return text


def cpu(text: str) -> str:
    try:
        if parse_quantity(text) > 0:
            return text
    except ValueError:
        pass
    raise Unreadable("which is not an amount of CPU", "write it like 2, 3.5 or 3500m")


def switch(text: str) -> str:
    if text.lower() not in ("true", "false"):
        raise Unreadable("but must be true or false", 'write "true" or "false"')
    return text
