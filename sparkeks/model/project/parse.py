"""Turns a file's data into a model, and pydantic's errors into findings in the user's words."""

import copy
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sparkeks.base.findings import closest, one_of
from sparkeks.base.rules import rule
from sparkeks.base.yamlfile import KeyPath
from sparkeks.model.problem import Problem

M = TypeVar("M", bound=BaseModel)

_SHAPES = {
    "int": "a whole number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list, like [a, b]",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
}


def parse(model: type[M], data: Any, report: Callable[[Problem], None]) -> M | None:
    """Report each bad key, then leave it out, so that the rules across keys can still judge the rest.

    The result is None where nothing valid remains.
    """
    data, first_pass = copy.deepcopy(data), True
    while True:
        try:
            return model.model_validate(data, by_name=False)
        except ValidationError as error:
            problems = _causes(error.errors())
        if first_pass:
            meant = {(*_path(p)[:-1], _meant(model, p)) for p in problems if p["type"] == "extra_forbidden"}
            for problem in problems:
                if problem["type"] != "missing" or _path(problem) not in meant:
                    report(_describe(model, problem))
        first_pass = False
        doomed = {_path(p)[:-1] if p["type"] == "missing" else _path(p) for p in problems}
        if () in doomed:
            return None
        for path in doomed:
            _remove(data, path)


def _causes(problems: list[ErrorDetails]) -> list[ErrorDetails]:
    """Drops `too few items` where it only follows from bad items."""
    parents = {p["loc"][:length] for p in problems for length in range(len(p["loc"]))}
    return [p for p in problems if not (p["type"] == "too_short" and p["loc"] in parents)]


def _path(problem: ErrorDetails) -> tuple[str | int, ...]:
    return tuple(step for step in problem["loc"] if step != "[key]")


def _remove(data: Any, path: KeyPath) -> None:
    """Removes the key, or the whole list where the path leads into one."""
    for step, following in zip(path, [*path[1:], None], strict=True):
        if step not in data:
            return
        if following is None or isinstance(following, int) or not isinstance(data[step], dict):
            del data[step]
            return
        data = data[step]


def nested_model(annotation: Any) -> type[BaseModel] | None:
    """Return the model inside an annotation such as `dict[str, Team]` or `Ingress | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(nested_model, typing.get_args(annotation))), None)


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    steps = iter(path)
    for step in steps:
        annotation = next(f.annotation for f in model.model_fields.values() if f.alias == step)
        if typing.get_origin(annotation) in (dict, tuple):
            next(steps, None)
        model = nested_model(annotation) or model
    return [str(field.alias) for field in model.model_fields.values()]


def _meant(model: type[BaseModel], unknown: ErrorDetails) -> str | None:
    *parent, key = _path(unknown)
    return closest(str(key), _keys_at(model, parent))


@rule("unknown-key", "A stack or pool file has an unknown key")
@rule("missing-key", "A required key is missing")
@rule("invalid-value", "A value has the wrong type or format")
def _describe(model: type[BaseModel], problem: ErrorDetails) -> Problem:
    path, kind, context = _path(problem), problem["type"], problem.get("ctx", {})
    where = ".".join(step for step in path if isinstance(step, str)) or "the file"
    if kind == "extra_forbidden":
        keys, meant = _keys_at(model, path[:-1]), _meant(model, problem)
        fix = f"did you mean `{meant}`?" if meant else f"use {one_of(keys)}"
        section, dot, rest = str(path[-1]).partition(".")
        if dot and section in keys:
            fix = f"nest `{rest}` under `{section}`; `pulumi config set` does so with --path"
        return Problem(path, "unknown-key", f"unknown key `{where}`", fix)
    if kind == "missing":
        return Problem(path, "missing-key", f"`{where}` is missing", f"add `{path[-1]}`")
    if kind == "invalid":
        return Problem(path, "invalid-value", f"{where}: {context['message']}", context["fix"])
    if kind in ("too_short", "too_long"):
        bound = f"at least {context['min_length']}" if kind == "too_short" else f"at most {context['max_length']}"
        return Problem(path, "invalid-value", f"{where} has {len(problem['input'])} items", f"list {bound}")
    value = problem["input"]
    given = "empty" if value is None else f"`{str(value).lower() if isinstance(value, bool) else str(value)[:60]}`"
    wanted = _SHAPES.get(kind.split("_")[0]) or problem["msg"].removeprefix("Input should be ").replace("'", "")
    if kind == "model_type":
        wanted = f"a mapping, with keys among {', '.join(_keys_at(model, path))}"
    return Problem(path, "invalid-value", f"{where} cannot be {given}", f"it must be {wanted}")
