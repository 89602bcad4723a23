"""Checks a request against the lengths, ranges and patterns in botocore's model of the Glue API.

The SDKs leave most of these to the service.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import botocore.session

from sparkeks.sandbox.cloud.api import AwsError, Json

_JSON_TYPES: dict[str, Any] = {
    "structure": dict,
    "map": dict,
    "list": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "long": int,
    "timestamp": int | float,
}


def check(operation: str, request: Json) -> None:
    if found := list(_violations(model().operation_model(operation).input_shape, request, "")):
        count = "1 validation error" if len(found) == 1 else f"{len(found)} validation errors"
        raise AwsError("ValidationException", f"{count} detected: {'; '.join(found)}")


@cache
def model() -> Any:
    return botocore.session.get_session().get_service_model("glue")


def _violations(shape: Any, value: Any, path: str) -> Iterator[str]:
    if not isinstance(value, _JSON_TYPES.get(shape.type_name, object)):
        raise AwsError("SerializationException", f"The value at '{path}' is not of the type {shape.type_name}")
    for constraint in _unmet(shape, value):
        yield _violation(path, constraint)
    if shape.type_name == "structure":
        for name, member in shape.members.items():
            at = f"{path}.{name[0].lower()}{name[1:]}".removeprefix(".")
            if name in value:
                yield from _violations(member, value[name], at)
            elif name in shape.required_members:
                yield _violation(at, "not be null")
    elif shape.type_name == "list":
        for number, item in enumerate(value, start=1):
            yield from _violations(shape.member, item, f"{path}.{number}.member")
    elif shape.type_name == "map":
        for key, item in value.items():
            yield from _violations(shape.key, key, f"{path}.key")
            yield from _violations(shape.value, item, f"{path}.{key}.member")


def _violation(path: str, constraint: str) -> str:
    return f"Value at '{path}' failed to satisfy constraint: Member must {constraint}"


def _unmet(shape: Any, value: Any) -> Iterator[str]:
    limits = shape.metadata
    measure, size = ("length", len(value)) if isinstance(value, str | list | dict) else ("value", value)
    if "min" in limits and size < limits["min"]:
        yield f"have {measure} greater than or equal to {limits['min']}"
    if "max" in limits and size > limits["max"]:
        yield f"have {measure} less than or equal to {limits['max']}"
    if "enum" in limits and value not in limits["enum"]:
        yield f"satisfy enum value set: [{', '.join(limits['enum'])}]"
    if "pattern" in limits and (pattern := _compiled(limits["pattern"])) and not pattern.fullmatch(value):
        yield f"satisfy regular expression pattern: {limits['pattern']}"


@cache
def _compiled(java_pattern: str) -> re.Pattern[str] | None:
    """Compile a pattern, or return None for one with Java's Unicode categories, which only Lake Formation needs."""
    if r"\p{" in java_pattern:
        return None
    return re.compile(java_pattern.replace(r"\uD800\uDC00-\uDBFF\uDFFF", r"\U00010000-\U0010FFFF"))
