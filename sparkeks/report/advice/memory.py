"""Advice on the executors' heap, off-heap memory and memory overhead."""

import math
from dataclasses import replace

from sparkeks.base.sizes import GIB, MIB
from sparkeks.report import failures
from sparkeks.report.advice.size import Change, Size
from sparkeks.report.aggregate import Run
from sparkeks.spec.logged import OVERHEAD, size_text

_OFF_HEAP = "spark.memory.offHeap.size"
# The heap is sampled with each heartbeat. Its peak means little unless the run, or the sum of its tasks, is this long.
_SAMPLED_MS, _SAMPLED_TASK_MS = 120_000, 600_000
_LEAST_MIB_PER_CORE = 512


def ran_out(run: Run, size: Size) -> Change | None:
    causes = {*run.failures.causes, *(failures.loss(executor.reason) for executor in run.executors.values())}
    overhead = {OVERHEAD: size_text(max(2 * run.conf.overhead_mib(size.memory_mib), 1024))}
    if failures.OVER_POD_MEMORY in causes:
        reason = "executors were killed for exceeding their memory limit, so they need more memory outside the heap"
        return size.setting(overhead), reason
    if failures.OUT_OF_HEAP in causes:
        return replace(size, memory_mib=size.memory_mib * 2), "executors ran out of heap memory"
    if failures.OUT_OF_OFF_HEAP in causes:
        return size.setting(overhead), "tasks ran out of memory outside the heap"
    return None


def spilled(run: Run, size: Size) -> Change | None:
    counts = run.counts
    # A larger heap does nothing for data that spilled from a GPU.
    spill_bytes = counts["spill_disk_bytes"] - run.gpus.spill_bytes[1]
    if spill_bytes <= max(0.1 * counts["shuffle_bytes"], 0.01 * counts["input_bytes"]):
        return None
    reason = "tasks spilled to disk. Give them more memory, or raise spark.sql.shuffle.partitions"
    # With off-heap memory on, that is where Spark sorts and aggregates.
    if off_heap := _off_heap_mib(run):
        return size.setting({_OFF_HEAP: size_text(_with_margin(off_heap * MIB))}), reason
    return replace(size, memory_mib=_with_margin(size.memory_mib * MIB)), reason


def collecting(run: Run, size: Size) -> Change | None:
    gc_ms, run_ms = run.counts["gc_ms"], run.counts["run_ms"]
    if run_ms < _SAMPLED_MS or gc_ms < 0.1 * run_ms:
        return None
    # A heap that never filled even its young generation gains nothing from a higher limit.
    if _is_sampled(run) and run.peak_heap_bytes < 0.25 * size.memory_mib * MIB:
        return None
    reason = f"tasks spent {gc_ms / run_ms:.0%} of their time in garbage collection, so they need a larger heap"
    return replace(size, memory_mib=_with_margin(size.memory_mib * MIB)), reason


def oversized(run: Run, current: Size, size: Size) -> Change | None:
    """Advise a smaller heap, allowing for `size` having fewer executors than `current`, so that each holds more."""
    peak = run.peak_heap_bytes
    if not _is_sampled(run) or run.counts["spill_memory_bytes"] > run.gpus.spill_bytes[0]:
        return None
    needed = _with_margin(peak * max(current.executors / size.executors, 1))
    heap = max(needed, math.ceil(size.cores * _LEAST_MIB_PER_CORE / 1024) * 1024)
    if heap > 0.75 * size.memory_mib:
        return None
    # These are derived from the heap unless they are set, but Python and native engines need them as much as before.
    kept = {_OFF_HEAP: size_text(off_heap)} if (off_heap := _off_heap_mib(run)) else {}
    if kept or run.conf.is_python:
        kept[OVERHEAD] = size_text(run.conf.overhead_mib(size.memory_mib))
    reason = (
        f"the heap is oversized: no executor used more than {peak / GIB:.1f} of its {size.memory_mib / 1024:.1f} GiB"
    )
    reason += ". The memory outside the heap stays as it was" if kept else ""
    return replace(size, memory_mib=heap).setting(kept), reason


def _is_sampled(run: Run) -> bool:
    return run.peak_heap_bytes > 0 and (run.end - run.start > _SAMPLED_MS or run.counts["run_ms"] > _SAMPLED_TASK_MS)


def _off_heap_mib(run: Run) -> int:
    return run.conf.mib(_OFF_HEAP, 0, "b") if run.conf.flag("spark.memory.offHeap.enabled") else 0


def _with_margin(needed_bytes: float) -> int:
    """Add 50%, round up to whole GiB, and return the result in MiB."""
    return math.ceil(1.5 * needed_bytes / GIB) * 1024
