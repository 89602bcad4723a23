"""Parses the Expression of GetPartitions.

It accepts only what the API reference lists, so `!=`, double quotes, backticks and functions are refused.
"""

import operator
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sparkeks.sandbox.cloud.api import AwsError, Json
from sparkeks.sandbox.cloud.glue.errors import invalid_input
from sparkeks.sandbox.cloud.glue.key_types import STRING, KeyType, key_type

# Says whether a partition with these values matches.
Condition = Callable[[Sequence[str]], bool]

_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TOKEN = re.compile(rf"'(?:[^']|'')*'|{_NUMBER.pattern}|{_NAME.pattern}|<>|<=|>=|\S")
_COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# Glue parses with JSqlParser, which takes none of its keywords as a column's name.
_KEYWORDS = re.compile(
    "all|and|any|as|asc|begin|between|by|case|create|delete|desc|distinct|do|drop|else|end|escape|exists|from|full|"
    "group|having|in|index|inner|insert|intersect|into|is|join|key|left|like|limit|natural|not|null|offset|on|open|or|"
    "order|outer|primary|replace|right|select|set|some|table|then|top|truncate|union|update|using|values|when|where|with",
    re.IGNORECASE,
)


def parse(text: str, partition_keys: Sequence[Json]) -> Condition:
    """Parse a partition filter. An empty one matches every partition."""
    if not text.strip():
        return lambda _: True
    try:
        return _Parser(text, partition_keys).whole()
    except RecursionError:
        raise invalid_input("Unsupported expression: it is nested too deeply") from None


@dataclass(frozen=True)
class _Key:
    index: int
    type: KeyType

    def stored(self, values: Sequence[str]) -> Any:
        text = values[self.index] if self.index < len(values) else ""
        if (value := self.type.read(text)) is None:
            raise AwsError("InvalidStateException", f'For input string: "{text}" is not {self.type.noun}.')
        return value

    def literal(self, text: str) -> Any:
        if (value := self.type.read(text)) is None:
            raise invalid_input(f'For input string: "{text}" is not {self.type.noun}.')
        return value


class _Parser:
    def __init__(self, text: str, partition_keys: Sequence[Json]) -> None:
        self._text, self._partition_keys = text, partition_keys
        self._tokens: deque[str] = deque(_TOKEN.findall(text))
        self._used: set[_Key] = set()

    def whole(self) -> Condition:
        condition = self._any()
        if self._tokens:
            raise self._unsupported()

        def matches(values: Sequence[str]) -> bool:
            # A value that does not fit its key fails the call, even if the rest of the expression rules it out.
            for key in self._used:
                key.stored(values)
            return condition(values)

        return matches

    def _any(self) -> Condition:
        parts = [self._all()]
        while self._skip("OR"):
            parts.append(self._all())
        return parts[0] if len(parts) == 1 else lambda values: any(part(values) for part in parts)

    def _all(self) -> Condition:
        parts = [self._term()]
        while self._skip("AND"):
            parts.append(self._term())
        return parts[0] if len(parts) == 1 else lambda values: all(part(values) for part in parts)

    def _term(self) -> Condition:
        if self._skip("NOT"):
            return _negated(self._term())
        if self._skip("("):
            inner = self._any()
            self._expect(")")
            return inner
        if self._tokens and _NAME.fullmatch(self._tokens[0]):
            return self._test(self._key())
        text, compare, key = self._literal(), self._comparison(), self._key()
        left = key.literal(text)
        return lambda values: compare(left, key.stored(values))

    def _test(self, key: _Key) -> Condition:
        if self._skip("IS"):
            # Hive's __HIVE_DEFAULT_PARTITION__ is ordinary text to Glue, so no value is null.
            is_not_null = self._skip("NOT")
            self._expect("NULL")
            return lambda _: is_not_null
        if self._skip("NOT"):
            return _negated(self._worded_test(key))
        if self._tokens and self._tokens[0] in _COMPARISONS:
            compare, right = self._comparison(), key.literal(self._literal())
            return lambda values: compare(key.stored(values), right)
        return self._worded_test(key)

    def _worded_test(self, key: _Key) -> Condition:
        if self._skip("IN"):
            self._expect("(")
            listed = {key.literal(self._literal())}
            while self._skip(","):
                listed.add(key.literal(self._literal()))
            self._expect(")")
            return lambda values: key.stored(values) in listed
        if self._skip("BETWEEN"):
            low = key.literal(self._literal())
            self._expect("AND")
            high = key.literal(self._literal())
            return lambda values: bool(low <= key.stored(values) <= high)
        self._expect("LIKE")
        if key.type is not STRING:
            raise invalid_input(f"LIKE is not supported for {key.type.noun}")
        wildcards = {"%": ".*", "_": "."}
        pattern = re.compile("".join(wildcards.get(char, re.escape(char)) for char in self._literal()), re.DOTALL)
        return lambda values: bool(pattern.fullmatch(key.stored(values)))

    def _key(self) -> _Key:
        name = self._next()
        if not _NAME.fullmatch(name) or _KEYWORDS.fullmatch(name):
            raise self._unsupported()
        for index, column in enumerate(self._partition_keys):
            if column["Name"].lower() == name.lower():
                key = _Key(index, key_type(column.get("Type", "string")))
                self._used.add(key)
                return key
        raise invalid_input(f"Unknown column '{name}'")

    def _literal(self) -> str:
        token = self._next()
        if len(token) > 1 and token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if not _NUMBER.fullmatch(token):
            raise self._unsupported()
        return token

    def _comparison(self) -> Callable[[Any, Any], bool]:
        if (token := self._next()) not in _COMPARISONS:
            raise self._unsupported()
        return _COMPARISONS[token]

    def _next(self) -> str:
        if not self._tokens:
            raise self._unsupported()
        return self._tokens.popleft()

    def _skip(self, word: str) -> bool:
        if not self._tokens or self._tokens[0].upper() != word:
            return False
        self._tokens.popleft()
        return True

    def _expect(self, word: str) -> None:
        if not self._skip(word):
            raise self._unsupported()

    def _unsupported(self) -> AwsError:
        return invalid_input(f"Unsupported expression '{self._text}'")


def _negated(condition: Condition) -> Condition:
    return lambda values: not condition(values)
