"""The types of partition key that a GetPartitions expression can compare."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sparkeks.sandbox.cloud.glue.errors import invalid_input

_DATE = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class KeyType:
    noun: str
    pattern: re.Pattern[str]
    convert: Callable[[str], Any]

    def read(self, text: str) -> Any:
        """Return None if the text is not a value of this type."""
        try:
            return self.convert(text) if self.pattern.fullmatch(text) else None
        except ValueError:
            return None


STRING = KeyType("a string", re.compile(r".*", re.DOTALL), str)
_INTEGER = KeyType("an integer", re.compile(r"[+-]?[0-9]+"), int)
_TYPES = {
    "string": STRING,
    "tinyint": _INTEGER,
    "smallint": _INTEGER,
    "int": _INTEGER,
    "bigint": _INTEGER,
    "long": _INTEGER,
    "decimal": KeyType("a decimal", re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,9})?"), Decimal),
    "date": KeyType("a date", re.compile(_DATE), date.fromisoformat),
    "timestamp": KeyType("a timestamp", re.compile(rf"{_DATE} \d\d:\d\d:\d\d(\.\d{{1,9}})?"), datetime.fromisoformat),
}


def key_type(declared: str) -> KeyType:
    """Return the type of a partition key in a filter. The API reference says that any other type is refused."""
    name = declared.lower().partition("(")[0].strip()
    if name not in _TYPES:
        raise invalid_input(f"Unknown column type: '{declared}'")
    return _TYPES[name]
