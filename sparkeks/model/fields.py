"""The base class and the field types of the models that users write."""

import ipaddress
import re
import typing
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from sparkeks.base.sizes import GIB, parse_quantity
from sparkeks.model.deferred import OrOutput, is_output


class Model(BaseModel):
    """Frozen, and closed to unknown keys. Files use camelCase; Python programs use the attribute names."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        if _holds_output(value) and OrOutput not in field.metadata and not _takes_output(field.annotation):
            fix = "give a plain value; only a VPC, subnets, bucket names and KMS keys can be Outputs"
            raise invalid(
                f"this setting must be known before anything is created, so it cannot be an Output: {fix}", fix
            )
        return _as_meant(field.annotation, value)


def _holds_output(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    return any(map(is_output, items))


def _takes_output(annotation: Any) -> bool:
    """A nested model answers for its own fields."""
    if annotation is OrOutput or (isinstance(annotation, type) and issubclass(annotation, Model)):
        return True
    return any(map(_takes_output, typing.get_args(annotation)))


def _as_meant(annotation: Any, value: Any) -> Any:
    """One value where a list belongs is a list of one, and `On-Demand` or `ON_DEMAND` is the choice `on-demand`."""
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is tuple and value is not None:
        is_one = is_output(value) or isinstance(value, str | int | float | dict | BaseModel)
        return [_as_meant(args[0], item) for item in ([value] if is_one else value)]
    if origin is Literal and isinstance(value, str):
        return next((choice for choice in args if _letters(str(choice)) == _letters(value)), value)
    return value


def _letters(word: str) -> str:
    return re.sub(r"[-_ ]", "", word).lower()


def invalid(message: str, fix: str) -> PydanticCustomError:
    """Return the error for a validator to raise, so that the finding carries a fix."""
    return PydanticCustomError("invalid", "{message}", {"message": message, "fix": fix})


def matching(pattern: str, what: str, fix: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise invalid(f"`{value}` is not {what}", fix)
        return value

    return AfterValidator(check)


def without_prefix(pattern: str) -> BeforeValidator:
    """Return a validator that removes what other tools print before a value."""
    return BeforeValidator(lambda value: re.sub(f"^{pattern}", "", value) if isinstance(value, str) else value)


def _cidr(value: str) -> str:
    try:
        network = ipaddress.IPv4Network(value, strict=False)
    except ValueError:
        raise invalid(f"`{value}` is not an IPv4 range", "write it like 10.0.0.0/16") from None
    if str(network) != value:
        raise invalid(f"`{value}` is not the start of a range with its length", f"write {network}")
    return value


def _memory(value: Any) -> str:
    text = str(value).strip()
    if size := re.fullmatch(r"([0-9.]+) ?([MGTP])(iB?|B)?", text, re.IGNORECASE):
        number, unit, suffix = size[1], size[2].upper(), (size[3] or "").lower()
        if suffix == "b":
            message = f"`{text}` can mean {number}{unit}i, as in Spark, or the smaller {number}{unit}"
            raise invalid(message, f"write {number}{unit}i or {number}{unit}")
        # Kubernetes has no unit `g` or `t`, so these are Spark's.
        text = number + (f"{unit}i" if suffix or size[2] in "gtp" else size[2])
    try:
        enough = parse_quantity(text) >= GIB
    except ValueError:
        enough = False
    if not enough:
        raise invalid(f"`{value}` is not a Kubernetes quantity of 1Gi or more", "write it like 512Gi or 2Ti")
    return text


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise invalid(f"`{str(value).lower()}` is not a number", "write a whole number")
    return value


def unquoted(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}", value) else value


def _text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Lower = Annotated[str, AfterValidator(lambda value: value.strip().lower())]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Cidr = Annotated[str, AfterValidator(_cidr)]
Memory = Annotated[str, BeforeValidator(_memory)]
Name = Annotated[
    str,
    matching(
        r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?",
        "a valid name",
        "use up to 40 lower-case letters, digits and hyphens, starting with a letter",
    ),
]
PrincipalArn = Annotated[
    str,
    matching(
        r"arn:aws[a-z-]*:iam::\d{12}:(role|user)/[\w+=,.@/-]+",
        "the ARN of an IAM role or user",
        "write it like arn:aws:iam::111122223333:role/data-engineers (the role, not an assumed-role session)",
    ),
]
