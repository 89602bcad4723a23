"""How much of a run's SQL ran on the GPU or in a native engine, from the final plan of each query."""

import re
from collections import Counter
from dataclasses import dataclass, field

from sparkeks.features import GPU_ENGINE
from sparkeks.report.events import Plan

# Nodes that wrap or hand over, and do none of a query's work on either side.
_PLUMBING = frozenset(
    {
        "Adapter",
        "AdaptiveSparkPlan",
        "AQEShuffleRead",
        "BringBackToHost",
        "CoalesceBatches",
        "ColumnarToRow",
        "NativeColumnarToRow",
        "SparkColumnarToColumnar",
        "SparkRowToColumnar",
        "CommandResult",
        "CustomShuffleReader",
        "HostColumnarToGpu",
        "InputAdapter",
        "ResultStage",
        "RowToColumnar",
        "ShuffleCoalesce",
        "ShuffleExchangeSource",
        "ShuffleMapStage",
        "Subquery",
        "SubqueryAdaptiveBroadcast",
        "SubqueryBroadcast",
        "WholeStageCodegen",
    }
)
# Their children are counted where they first appear.
_REUSED = frozenset({"ReusedExchange", "ReusedSubquery"})
# An engine puts its prefix before the name of each operator that it runs. Photon is Databricks' native engine.
_GPU, _NATIVE, _PHOTON = "Gpu", "Comet", "Photon"
_PREFIX = re.compile(f"^(?:{_GPU}|{_NATIVE}|{_PHOTON})")
_REASONS = re.compile(r"^== Extended Information \(Comet\) ==\n((?:.+\n?)*)", re.MULTILINE)
_MOST_REASONS = 1000
# What both engines can take over. Of these, a GPU gains most on the heavy ones.
_HEAVY = re.compile(r"HashAggregate|.*(Hash|Merge)Join|Sort|Window|Expand|Exchange")
_LIGHT = re.compile(r"Scan parquet|BatchScan|Filter|Project|Union|BroadcastExchange|TakeOrderedAndProject")
# Rules of thumb. Below these task times, starting the job takes longer than either engine could save.
_NATIVE_MS, _GPU_MS = 10 * 60_000, 4 * 3_600_000


def operators(plan: Plan) -> Counter[str]:
    """The working operators of a plan, by name."""
    found, pending = Counter[str](), [(plan, True)]
    while pending:
        node, ran = pending.pop()
        first, _, rest = node.node_name.removeprefix("Execute ").strip().partition(" ")
        if first in _REUSED:
            continue
        # An adaptive plan moves to the GPU stage by stage, so what never started still has the CPU's names.
        if first == "AdaptiveSparkPlan":
            ran = "isFinalPlan=false" not in node.simple_string
        elif first.endswith("QueryStage"):
            ran = True
        elif ran and _PREFIX.sub("", first) not in _PLUMBING:
            # A scan's name goes on with its format, and then with its table.
            found[f"Scan {rest.partition(' ')[0]}".strip() if first == "Scan" else first] += 1
        pending += ((child, ran) for child in node.children)
    return found


def uses_gpu(found: Counter[str]) -> bool:
    return any(name.startswith(_GPU) for name in found)


def fallback_reasons(description: str) -> list[str]:
    """From the text of a plan. Columns lose their ids, so that one reason has one text in every query."""
    found = _REASONS.search(description)
    return [re.sub(r"#\d+L?", "", line)[:300] for line in found[1].splitlines()] if found else []


@dataclass
class Query:
    operators: Counter[str]
    task_ms: int = 0
    reasons: list[str] = field(default_factory=list)


@dataclass
class SqlShare:
    """Each query counts by its task time, split evenly among its operators: the log has no time for most of them."""

    task_ms: int = 0
    gpu_ms: float = 0
    native_ms: float = 0
    on_photon: bool = False
    cpu_ms: dict[str, float] = field(default_factory=dict)  # of Spark's own operators
    reason_ms: Counter[str] = field(default_factory=Counter)

    def add(self, query: Query) -> None:
        total = query.operators.total()
        if not (total and query.task_ms):
            return
        self.task_ms += query.task_ms
        for name, count in query.operators.items():
            share = query.task_ms * count / total
            if name.startswith(_GPU):
                self.gpu_ms += share
            elif name.startswith((_NATIVE, _PHOTON)):
                self.native_ms += share
                self.on_photon |= name.startswith(_PHOTON)
            else:
                self.cpu_ms[name] = self.cpu_ms.get(name, 0) + share
        for reason in set(query.reasons):
            if reason in self.reason_ms or len(self.reason_ms) < _MOST_REASONS:
                self.reason_ms[reason] += query.task_ms

    @property
    def on_gpu(self) -> float | None:
        return self.gpu_ms / self.task_ms if self.task_ms else None

    @property
    def native(self) -> float | None:
        return self.native_ms / self.task_ms if self.task_ms else None

    def left_to_spark(self) -> list[str]:
        """The operators that weigh most, in a run that used another engine at all."""
        return sorted(self.cpu_ms, key=lambda name: -self.cpu_ms[name])[:10] if self.gpu_ms or self.native_ms else []

    def reasons(self) -> list[str]:
        """Those of the costliest queries first."""
        return sorted(self.reason_ms, key=lambda reason: (-self.reason_ms[reason], reason))[:10]

    def worth_trying(self, all_ms: float) -> "Trial | None":
        """For a run on Spark's own engine, given the time of all its tasks, in SQL or not."""
        if self.on_photon:
            return Trial(["comet"], "this run used Photon, which only Databricks has, and Comet is a similar engine")
        if self.gpu_ms or self.native_ms or self.reason_ms or not all_ms:
            return None
        heavy, light = (
            sum(ms for name, ms in self.cpu_ms.items() if kind.fullmatch(name)) / all_ms for kind in (_HEAVY, _LIGHT)
        )
        share = f"{heavy + light:.0%} of task time is in operators that another engine can run"
        if all_ms < _NATIVE_MS:
            return Trial([], f"another engine gains little on less than {_NATIVE_MS // 60_000} minutes of task time")
        if heavy + light < 0.6:
            return Trial([], f"only {share}")
        if heavy < 0.4 or all_ms < _GPU_MS:
            return Trial(["comet"], share)
        return Trial(["comet", GPU_ENGINE], f"{share}, and {heavy:.0%} in joins, aggregations, sorts and shuffles")


@dataclass(frozen=True)
class Trial:
    engines: list[str]  # as `--engine` takes them
    reason: str
