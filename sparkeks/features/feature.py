"""What a feature tells the rest of sparkeks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sparkeks.base.findings import Cause
from sparkeks.features.connector import Connector
from sparkeks.model.runtime import Jar, Runtime
from sparkeks.spec.draft import Draft
from sparkeks.spec.logged import LoggedConf
from sparkeks.spec.readers import Reader
from sparkeks.spec.view import JobView


@dataclass(frozen=True)
class LocalCatalog:
    """What takes the place of Glue under `submit --local`."""

    data: Path  # the folder that stands for the team's data folder
    databases: tuple[str, ...] = ()  # the stack's `ownDatabases`


# The settings to change, and a sentence that explains them.
Remedy = tuple[dict[str, str], str]


@dataclass
class GpuUsage(ABC):
    """Sums what a GPU engine records about a run's tasks, and knows which of its settings would help the next run."""

    conf: LoggedConf
    totals: Counter[str] = field(default_factory=Counter)  # the keys are those that `report/gpu.py` reads
    recorded: bool = False
    peak_memory_bytes: int = 0
    spilled_to_disk: bool = False

    @abstractmethod
    def is_on(self) -> bool: ...

    @abstractmethod
    def add(self, accumulators: memoryview, memory_spill_bytes: int, disk_spill_bytes: int) -> None:
        """Take the JSON of a task's accumulators, and the task's spill as Spark's own metrics give it."""

    @abstractmethod
    def after_failures(self, read_shuffle: bool, last_resort: str) -> list[Remedy]: ...

    @abstractmethod
    def for_memory(self, heap_mib: int) -> list[Remedy]: ...

    @abstractmethod
    def for_waiting(self) -> Remedy | None: ...


@dataclass(frozen=True, kw_only=True)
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

    # The rest is for `report`. In a plan, the operators that the engine runs start with this prefix.
    operator_prefix: str
    # Its own nodes that do none of a query's work, without the prefix.
    plumbing: tuple[str, ...] = ()
    # Finds in a plan's text why the engine left operators to Spark.
    fallback_reasons: Callable[[str], list[str]] = lambda description: []
    # It is worth trying from this task time, and from this share of it in joins, aggregations, sorts and shuffles.
    least_task_ms: int
    least_heavy_share: float = 0
    gpu_usage: Callable[[LoggedConf], GpuUsage] | None = None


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
    # The Java packages of the classes that settings name, unless its connector or its engine lists them.
    packages: tuple[str, ...] = ()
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
