"""What a feature tells the rest of sparkeks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sparkeks.base.findings import Cause
from sparkeks.features.connector import Connector
from sparkeks.model.runtime import Jar, Runtime
from sparkeks.spec.draft import Draft
from sparkeks.spec.readers import Reader
from sparkeks.spec.view import JobView


@dataclass(frozen=True)
class LocalCatalog:
    """What takes the place of Glue under `submit --local`."""

    data: Path  # the folder that stands for the team's data folder
    databases: tuple[str, ...] = ()  # the stack's `ownDatabases`


@dataclass(frozen=True)
class Engine:
    """Runs queries in place of Spark's own engine."""

    name: str  # as `--engine` takes it
    plugin: str  # its class in `spark.plugins`
    packages: tuple[str, ...]  # of its other classes that settings name
    # Why a job cannot have it as the stack's default.
    obstacle: Callable[[JobView], str | None] = lambda job: None
    on_gpus: bool = False
    # The settings without which a decommissioned executor cannot hand over its shuffle data.
    migration: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Feature:
    """Everything about one library. Only `name`, `jars` and `used_by` are needed.

    Its checks are not listed here: they are found by their decorators, and run on every job.
    """

    name: str  # as messages call it
    jars: Callable[[Runtime], Sequence[Jar]]
    used_by: Callable[[JobView], bool]
    # The image that holds the jars. A job that uses a feature of the GPU image gets that image.
    image: Literal["cpu", "gpu"] = "cpu"
    # Python packages for the image, which are installed without their dependencies.
    bindings: Callable[[Runtime], Sequence[str]] = lambda runtime: ()
    connector: Connector | None = None
    engine: Engine | None = None

    # For a job that uses the feature: its settings, before and after the executors have their size.
    complete: Callable[[Draft], None] = lambda draft: None
    complete_sized: Callable[[Draft], None] = lambda draft: None
    # Adds to the settings of `submit --local`, given the local catalog, if there is to be one.
    complete_local: Callable[[dict[str, str], LocalCatalog | None], None] = lambda conf, catalog: None
    # An executor's memory overhead, given its heap and what the overhead would be without the feature.
    overhead_mib: Callable[[JobView, int, int], int] = lambda job, heap, without: without
    # The off-heap memory that `complete_sized` will add, given the heap.
    off_heap_mib: Callable[[JobView, int], int] = lambda job, heap: 0

    # The start of the feature's own settings, and how to read those that its code parses.
    prefix: str | None = None
    readers: Mapping[str, Reader] = field(default_factory=dict)

    causes: Sequence[Cause] = ()
