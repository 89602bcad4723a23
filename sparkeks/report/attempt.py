"""Reduces an event log to what cost totals need. The result is small and has no prices, so that it can be cached."""

from dataclasses import dataclass

from sparkeks.report.advice.executors import Advice, advise
from sparkeks.report.aggregate import Node, Run
from sparkeks.report.logs.identity import Identity, identify


@dataclass(frozen=True)
class Pod:
    node: Node | None
    start: int
    end: int
    cores: int


@dataclass(frozen=True)
class Attempt:
    """The summary of one event log. Times are in milliseconds since 1970, as Spark logs them."""

    identity: Identity
    end: int
    finished: bool  # whether the log has its end
    damaged: bool  # whether parts of the log are left out
    pods: list[Pod]
    core_ms: float  # that executors held
    idle_core_ms: float
    advice: Advice | None

    @property
    def start(self) -> int:
        return self.identity.start


def attempt_of(run: Run) -> Attempt:
    cores = run.conf.get("spark.driver.cores", "").strip()
    pods = [Pod(run.driver_node, run.start, run.end, int(cores) if cores.isdecimal() and len(cores) < 6 else 1)]
    held_ms = idle_ms = 0.0
    for executor in run.executors.values():
        start, end = run.lifetime(executor)
        held_ms += executor.cores * (end - start)
        idle_ms += max(executor.cores * (end - start) - executor.busy_core_ms, 0)
        if executor.id != "driver":
            pods.append(Pod(executor.node, start, end, executor.cores))
    identity = identify(run.conf, run.name, run.app_id, run.start)
    return Attempt(identity, run.end, run.finished, run.damaged, pods, held_ms, idle_ms, advise(run))
