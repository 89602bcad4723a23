"""The flags that describe a job. The client's keyword arguments are these fields."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from sparkeks.base.findings import UserError, closest, one_of
from sparkeks.features import ENGINE_NAMES
from sparkeks.jobs import rules


def _text(value: Any) -> Any:
    """A number, a date or a path, as it would be typed."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, list | tuple | dict) else str(value)


def _listed(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str | os.PathLike) else value


def _pairs(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    pairs = [str(entry).partition("=") for entry in _listed(value)]
    for key, equals, _ in pairs:
        if not (key and equals):
            raise ValueError(f"`{key}` is not KEY=VALUE")
    return {key: text for key, _, text in pairs}


def _words(given: Iterable[str]) -> list[str]:
    return [word for entry in given for word in entry.replace(",", " ").split()]


def _codes(given: Iterable[str]) -> list[str]:
    for code in (codes := _words(given)):
        if code not in rules.CODES:
            raise ValueError(f"there is no rule `{code}`; {rules.suggestion(code)}")
    return codes


def _engine(given: str) -> str:
    if given.lower() not in ENGINE_NAMES:
        raise ValueError(f"there is no engine `{given}`; use {one_of(ENGINE_NAMES)}")
    return given.lower()


def _secrets(given: Mapping[str, str]) -> Mapping[str, str]:
    for variable, source in given.items():
        if source.count("/") != 1 or not all(source.split("/")):
            # Someone may have typed the secret itself, so it is not repeated.
            raise ValueError(f"write {variable}=NAME/KEY, with the name of a Kubernetes Secret and one of its keys")
    return given


Text = Annotated[str, BeforeValidator(_text)]
Count = Annotated[int, Field(ge=1)]
# Each item may be a list with commas.
Files = Annotated[Sequence[str | Path], BeforeValidator(_listed)]
Words = Annotated[Sequence[str], BeforeValidator(_listed), AfterValidator(_words)]
Pairs = Annotated[Mapping[str, Text], BeforeValidator(_pairs)]


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class JobOptions:
    name: str | None = None
    team: str | None = None
    spark: Text | None = None
    engine: Annotated[str, AfterValidator(_engine)] | None = None
    executors: Count | None = None
    cores: Count | None = None
    memory: Text | None = None
    gpu: bool = False
    mig: str | None = None  # a profile, or "" for any
    shared_gpu: bool = False
    gpu_memory: Text | None = None
    gpu_model: str | None = None
    tasks_per_gpu: Count | None = None
    conf: Pairs = field(default_factory=dict)
    args: Sequence[Text] = ()
    var: Pairs = field(default_factory=dict)
    env: Pairs = field(default_factory=dict)
    secret: Annotated[Pairs, AfterValidator(_secrets)] = field(default_factory=dict)
    py_files: Files = ()
    requirements: Files = ()
    find_links: Files = ()
    priority: Literal["low", "normal", "high"] | None = None
    timeout: Text | None = None
    retries: Annotated[int, Field(ge=0)] | None = None
    # Text in place of True gives the same name each time, so that a caller who starts again finds its run.
    unique: bool | str = False
    zone: str | None = None
    ignore: Annotated[Sequence[str], BeforeValidator(_listed), AfterValidator(_codes)] = ()

    # From here on, those that only spark-submit has.
    class_: str | None = None
    jars: Files = ()
    files: Files = ()
    archives: Files = ()
    packages: Words = ()
    exclude_packages: Words = ()
    repositories: Words = ()
    properties_file: Path | None = None
    num_executors: Count | None = None
    executor_cores: Count | None = None
    executor_memory: Text | None = None
    driver_cores: Count | None = None
    driver_memory: Text | None = None
    driver_java_options: str | None = None
    driver_class_path: str | None = None
    driver_library_path: str | None = None
    verbose: bool = False
    master: str | None = None
    deploy_mode: Literal["client", "cluster"] | None = None
    queue: str | None = None
    principal: str | None = None
    keytab: str | None = None
    proxy_user: str | None = None
    supervise: bool = False
    total_executor_cores: Count | None = None
    load_spark_defaults: bool = False

    @property
    def gpu_flag(self) -> str | None:
        """The flag that gives each executor a GPU."""
        asked = (name for name in ("shared_gpu", "gpu", "gpu_memory", "gpu_model") if getattr(self, name))
        return "--mig" if self.mig is not None else next(map(flag_of, asked), None)

    @property
    def like_spark_submit(self) -> bool:
        return any(getattr(self, name) for name in SPARK_SUBMIT_ONLY)


_NAMES = [each.name for each in fields(JobOptions)]
SPARK_SUBMIT_ONLY = _NAMES[_NAMES.index("class_") :]


def flag_of(option: str) -> str:
    return "--" + option.rstrip("_").replace("_", "-")


class BadOption(UserError):
    def __init__(self, option: str, reason: str) -> None:
        super().__init__(f"{option}: {reason}", code="usage")
        self.option, self.reason = option, reason


def job_options(given: Mapping[str, Any]) -> JobOptions:
    """None stands for an option that is not given."""
    for name in given.keys() - _NAMES:
        meant = closest(name, _NAMES)
        raise BadOption(name, "there is no such option" + f"; did you mean {meant}?" * bool(meant))
    if given.get("shared_gpu") and given.get("mig") is not None:
        raise BadOption("shared_gpu", "a job runs on either a time slice or a MIG slice")
    try:
        return JobOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise BadOption(str(first["loc"][0]), first["msg"].removeprefix("Value error, ")) from None
