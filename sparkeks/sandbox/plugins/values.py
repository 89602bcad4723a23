"""Values on their way between Pulumi's properties and Terraform's attributes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args, get_origin

from pulumi import _types
from pulumi.runtime.rpc import UNKNOWN as PULUMI_UNKNOWN

UNKNOWN = object()


@dataclass
class Shape:
    """The type of a Terraform attribute or block: string, number, bool, list, set, map or object."""

    kind: str
    fields: dict[str, "Shape"] = field(default_factory=dict)
    item: Any = None
    block: bool = False
    computed: bool = False
    settable: bool = True

    def field_for(self, pulumi_name: str) -> str | None:
        """Return the field behind a Pulumi property, whose name is in camel case, and for a list in the plural."""
        by_letters = {name.replace("_", ""): name for name in self.fields}
        name = pulumi_name.lower()
        spellings = [name, name[:-1], name[:-2], f"{name[:-3]}y"] if name.endswith("s") else [name]
        return next((by_letters[spelling] for spelling in spellings if spelling in by_letters), None)


def comparable(shape: Shape, value: Any) -> Any:
    """Return a form in which sets have no order, and null equals empty, as it does for Terraform's older SDK."""
    if value is UNKNOWN:
        return value
    if value in (None, "", [], {}):
        return None
    if shape.kind == "object":
        return {name: comparable(inner, value.get(name)) for name, inner in shape.fields.items()}
    if shape.kind == "map":
        return {key: comparable(shape.item, value[key]) for key in sorted(value)}
    if shape.kind in ("list", "set"):
        items = [comparable(shape.item, item) for item in value]
        return sorted(items, key=repr) if shape.kind == "set" else items
    return value


def comparable_at(shape: Shape, value: Any, path: Sequence[Any]) -> Any:
    for key in path:
        if shape.kind == "set" or value is None or value is UNKNOWN:
            break
        value = (dict(enumerate(value)) if shape.kind == "list" else value).get(key)
        shape = shape.fields[key] if shape.kind == "object" else shape.item
    return comparable(shape, value)


def proposed(shape: Shape, prior: Any, config: Any) -> Any:
    """Return what Terraform asks a provider to plan: the configuration, with computed values kept from before."""
    if config is None and shape.computed:
        return prior
    if not shape.block or prior is None or config is None or config is UNKNOWN:
        return config
    if shape.kind == "object":
        return {name: proposed(inner, prior.get(name), config[name]) for name, inner in shape.fields.items()}
    if shape.kind == "list":
        before = dict(enumerate(prior))
        return [proposed(shape.item, before.get(index), item) for index, item in enumerate(config)]
    if shape.kind == "set":

        def unchanged(old: Any, item: Any) -> bool:
            return bool(comparable(shape.item, proposed(shape.item, old, item)) == comparable(shape.item, old))

        return [next((old for old in prior if unchanged(old, item)), item) for item in config]
    return config


def to_terraform(shape: Shape, value: Any) -> Any:
    if value == PULUMI_UNKNOWN:
        return UNKNOWN
    if value is None:
        absent: dict[str, Any] = {"list": [], "set": [], "map": {}}
        return absent.get(shape.kind) if shape.block else None
    if shape.kind == "object":
        given = {shape.field_for(name) or name: item for name, item in value.items() if not name.startswith("__")}
        if unknown := given.keys() - shape.fields.keys():
            raise ValueError(f"the sandbox's Terraform provider has no field {', '.join(sorted(unknown))}")
        return {name: to_terraform(inner, given.get(name)) for name, inner in shape.fields.items()}
    if shape.kind in ("list", "set"):
        # Pulumi drops the list around a block that may occur once.
        return [to_terraform(shape.item, item) for item in (value if isinstance(value, list) else [value])]
    if shape.kind == "map":
        return {key: to_terraform(shape.item, item) for key, item in value.items()}
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if shape.kind == "string" and not isinstance(value, str):
        text = json.dumps(value)
        return UNKNOWN if PULUMI_UNKNOWN in text else text
    return json.loads(value) if shape.kind in ("bool", "number") and isinstance(value, str) else value


@cache
def sdk_properties(sdk_class: type) -> dict[str, Any]:
    if _types.is_output_type(sdk_class):
        return dict(_types.output_type_types(sdk_class))
    return dict(_types.resource_types(sdk_class))


def to_pulumi(shape: Shape, value: Any, annotation: Any) -> Any:
    """Convert a Terraform value. The Python SDK's annotations give each property's name, and whether it is a list."""
    if value is None:
        return None
    if value is UNKNOWN:
        return PULUMI_UNKNOWN
    annotation = annotation and _types.unwrap_type(annotation)
    inner = next(reversed(get_args(annotation)), None)
    if shape.kind in ("list", "set"):
        if get_origin(annotation) in (list, Sequence):
            return [to_pulumi(shape.item, item, inner) for item in value]
        return to_pulumi(shape.item, value[0], annotation) if value else None
    if shape.kind == "map":
        return {key: to_pulumi(shape.item, item, inner) for key, item in value.items()}
    if shape.kind == "object":
        properties = {
            name: to_pulumi(shape.fields[source], value[source], declared)
            for name, declared in sdk_properties(annotation).items()
            if (source := shape.field_for(name))
        }
        return {name: item for name, item in properties.items() if item is not None}
    if annotation in (int, float) and isinstance(value, str):
        return float(value) if value else None
    return value
