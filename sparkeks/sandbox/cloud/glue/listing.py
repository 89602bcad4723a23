"""Filters Glue's listings by name, and cuts them into pages."""

import base64
import json
import re
from collections.abc import Callable, Mapping

from sparkeks.sandbox.cloud.api import Json
from sparkeks.sandbox.cloud.glue.errors import invalid_input

_EMPTY_EVERY = 5


def page(request: Json, field: str, stored: Mapping[str, Json], most: int, wanted: Callable[[Json], bool]) -> Json:
    """Return the next page of the wanted items, in the order of their keys.

    Glue may answer with no items and a token. If more than one page is stored, the first page is such a one, and so is
    every fifth after it. A token holds the last key, so a deletion between two pages makes no item go missing.
    """
    size = request.get("MaxResults", most)
    number, after = _read_token(request["NextToken"]) if request.get("NextToken") else (0, "")
    if len(stored) > size and number % _EMPTY_EVERY == 0:
        return {field: [], "NextToken": _token(number + 1, after)}
    left = sorted(key for key, item in stored.items() if key > after and wanted(item))
    reply: Json = {field: [stored[key] for key in left[:size]]}
    if len(left) > size:
        reply["NextToken"] = _token(number + 1, left[size - 1])
    return reply


def name_pattern(text: str) -> re.Pattern[str]:
    """Compile a listing's regular expression, in which Hive's bare `*` also stands for any text."""
    try:
        return re.compile(re.sub(r"(?<![.\])\\])\*", ".*", text), re.IGNORECASE)
    except re.error as error:
        raise invalid_input(f"Invalid pattern {text}: {error}") from None


def _token(number: int, after: str) -> str:
    return base64.b64encode(json.dumps([number, after]).encode()).decode()


def _read_token(token: str) -> tuple[int, str]:
    try:
        number, after = json.loads(base64.b64decode(token))
        return int(number), str(after)
    except (ValueError, TypeError):
        raise invalid_input("Invalid continuation token") from None
