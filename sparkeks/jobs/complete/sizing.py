"""Picks the executor's size where the job leaves it open, so that the nodes that it causes are full."""

import bisect
from dataclasses import dataclass

from sparkeks import features
from sparkeks.base.sizes import Resources
from sparkeks.jobs.placement.offers import Offer, Offers, fitting
from sparkeks.jobs.placement.placer import Placer
from sparkeks.spec import pods
from sparkeks.spec.constraints import constraints
from sparkeks.spec.draft import Draft

FULL = 0.9
CPU_CORES = 4
GPU_CORES = 8
MIN_HEAP_MIB = 512
# Some room stays free, since a node's real memory differs a little from the estimate.
MEMORY_SHARE = 0.98
_MIN_MILLICORES = 500
_MOST_TRIED = 60


@dataclass(frozen=True)
class Size:
    cores: int
    millicores: int
    heap_mib: int


def is_open(draft: Draft) -> bool:
    """Return whether to size the executor. A manifest that gives only its memory has one core, as elsewhere."""
    if draft.get("executor", "memoryLimit") or (pods.cpu_limits(draft, "executor") and not cpu_is_given(draft)):
        return False  # the limit was written for Spark's default size
    no_cores = draft.setting("spark.executor.cores") is None
    return draft.setting("spark.executor.memory") is None or (no_cores and draft.written.from_script)


def executor_pod(draft: Draft, size: Size | None = None) -> pods.PodSet:
    """Return the pod as it will be once completed: with that size, or with the job's own."""
    heap = size.heap_mib if size else pods.heap_mib(draft, "executor")
    millicores = size.millicores if size else pods.spark_millicores(draft, "executor")
    return pods.pod_around(
        draft, "executor", pods.initial_executors(draft), millicores, features.executor_mib(draft, heap)
    )


def fill(draft: Draft, market: Offers) -> None:
    size = _best(draft, market) if is_open(draft) else None
    executor = draft.spec["executor"]
    if draft.setting("spark.executor.cores") is None:
        executor["cores"] = size.cores if size else 1
        if size and size.millicores != pods.spark_millicores(draft, "executor"):
            executor["coreRequest"] = f"{size.millicores}m"
    if draft.setting("spark.executor.memory") is None:
        executor["memory"] = f"{size.heap_mib}m" if size else "1g"
    heap = pods.heap_mib(draft, "executor")
    if (overhead := features.overhead_mib(draft, heap)) != pods.overhead_mib(draft, "executor", heap):
        executor["memoryOverhead"] = f"{overhead}m"


def _best(draft: Draft, market: Offers) -> Size | None:
    """Return the most usual size that fills every node and fits the quota, or else the one that comes closest."""
    count = max(1, pods.initial_executors(draft))
    tiers = market.tiers(constraints(draft, "executor"))
    quota, driver = draft.team.quota, pods.pod(draft, "driver")
    best: tuple[tuple[bool, bool, float], Size] | None = None
    for size in _candidates(draft, tiers, count):
        request = executor_pod(draft, size).request
        nodes, left = Placer(market.karpenter).place("executor", request, count, tiers)
        total = request * count + driver.request
        allowed = total.cpu_millicores <= quota.cpu_millicores and total.memory_mib <= (quota.memory_mib or 2**62)
        score = (not left, allowed, min((each.use for each in nodes), default=0))
        if score >= (True, True, FULL):
            return size
        if best is None or score > best[0]:
            best = score, size
    return best[1] if best else None


def _candidates(draft: Draft, tiers: list[list[Offer]], count: int) -> list[Size]:
    """Return each way to cut a node of the first pool that can take an executor into equal slots."""
    beside = pods.pod_around(draft, "executor", 1, 0, 0).request
    least = executor_pod(draft).request
    if not cpu_is_given(draft):
        least -= Resources(1000 - _MIN_MILLICORES)
    offers = next((tier for tier in tiers if fitting(tier, least)), [])
    offers = [offer for offer in fitting(offers, least) if offer.is_reserved] or offers
    wanted = _wanted_cores(draft, beside.gpus)
    slots = {}
    for offer in sorted(offers, key=lambda offer: offer.instance.usd_per_hour or 0, reverse=True):
        room = offer.room
        for each in range(1, min(count, room.holds(least)) + 1):
            slot = (room.cpu_millicores // each, int(room.memory_mib * MEMORY_SHARE) // each)
            cores = max(1, round(slot[0] / 1000))
            idle_gpus = room.gpus - each * beside.gpus if beside.gpus else 0
            cost = (offer.instance.usd_per_hour or 0) / each
            slots[slot] = (idle_gpus, max(cores / wanted, wanted / cores), count % each, cost)
    nearest = sorted(slots, key=slots.__getitem__)[:_MOST_TRIED]
    sizes = (_size(draft, Resources(*slot) - beside) for slot in nearest)
    return list(dict.fromkeys(size for size in sizes if size))


def cpu_is_given(draft: Draft) -> bool:
    return bool(draft.setting("spark.executor.cores") or draft.setting("spark.kubernetes.executor.request.cores"))


def _wanted_cores(draft: Draft, gpus: int) -> int:
    if cpu_is_given(draft):
        return max(1, round(pods.spark_millicores(draft, "executor") / 1000))
    return GPU_CORES * gpus or CPU_CORES


def _size(draft: Draft, slot: Resources) -> Size | None:
    """Return a size that keeps what the job gives and fills the slot with the rest, or None if none fits."""
    given_cores = draft.setting("spark.executor.cores")
    millicores = pods.spark_millicores(draft, "executor") if cpu_is_given(draft) else slot.cpu_millicores // 10 * 10
    cores = pods.cores(draft, "executor") if given_cores else max(1, round(millicores / 1000))
    if draft.setting("spark.executor.memory"):
        heap = pods.heap_mib(draft, "executor")
    else:
        heaps = range(max(0, slot.memory_mib))
        heap = bisect.bisect_right(heaps, slot.memory_mib, key=lambda heap: features.executor_mib(draft, heap)) - 1
    return Size(cores, millicores, heap) if heap >= MIN_HEAP_MIB and 0 < millicores <= slot.cpu_millicores else None
