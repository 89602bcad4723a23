"""Executors whose own code uses the GPU, as PyTorch and XGBoost do, and no SQL engine.

Their work happens in Python workers or native code, outside the heap, and the GPU sets the node's price.
"""

import math

from sparkeks import features
from sparkeks.base import names
from sparkeks.base.sizes import Resources, quantity_mib
from sparkeks.jobs.complete.sizing import MEMORY_SHARE, cpu_is_given
from sparkeks.jobs.placement.offers import Offer, Offers, fitting
from sparkeks.spec import pods
from sparkeks.spec.constraints import constraints
from sparkeks.spec.draft import Draft
from sparkeks.spec.gpu_wishes import tasks_per_gpu
from sparkeks.spec.pods import TASK_SHARE
from sparkeks.spec.view import ENGINE_ANNOTATION, GPU_ANNOTATIONS, JobView
from sparkeks.spec.volumes import mounts, volumes

SHM = "/dev/shm"
_SHM_VOLUME = "spark.kubernetes.executor.volumes.emptyDir.sparkeks-shm."
# The least for each: a worker that has loaded PyTorch and CUDA takes most of 2 GiB.
_HEAP_MIB, _WORKER_MIB, _SHM_MIB = 1024, 2048, 1024
_MOST_HEAP_MIB = 8192


def runs_own_code(job: JobView) -> bool:
    """Return whether the executors have GPUs that no engine uses."""
    return bool(pods.gpus(job, "executor")) and not features.gpu_engine(job)


def applies(job: JobView) -> bool:
    """Return whether to size the executors for a model. A manifest that only asks for a GPU is left as it is."""
    wishes = constraints(job, "executor").on(names.CLASS_LABEL, names.POOL_LABEL)
    selected = {value for each in wishes for value in each.values}
    shared = any(pool.time_slices and selected & {pool.name, pool.node_class} for pool in job.platform.pools)
    return runs_own_code(job) and (shared or any(map(job.annotation, (ENGINE_ANNOTATION, *GPU_ANNOTATIONS))))


def fill(draft: Draft, market: Offers) -> None:
    if not applies(draft):
        return
    tasks, executor = _tasks(draft), draft.spec["executor"]
    # A limit was written for Spark's default size.
    if not (draft.get("executor", "memoryLimit") or draft.setting("spark.kubernetes.executor.limit.cores")):
        _size(draft, market, tasks)
    if draft.setting("spark.executor.cores") is None:
        executor["cores"] = tasks * draft.whole("spark.task.cpus", 1)
    # Spark gives each Python worker that many threads, through OMP_NUM_THREADS.
    if draft.setting(TASK_SHARE) is None and (threads := pods.cores(draft, "executor") // tasks) > 1:
        draft.default("spark.task.cpus", str(threads))
    if _own_shm_mib(draft) is None:
        # A container's own is 64 MiB, too little for NCCL or a data loader. Its pages count against the pod's memory.
        overhead = pods.overhead_mib(draft, "executor", pods.heap_mib(draft, "executor"))
        draft.conf[_SHM_VOLUME + "mount.path"] = SHM
        draft.conf[_SHM_VOLUME + "options.medium"] = "Memory"
        draft.conf[_SHM_VOLUME + "options.sizeLimit"] = f"{max(64, overhead // 3)}Mi"


def tasks_with_share(gpus: int, share: float) -> int:
    """Return how many tasks Spark fits on the GPUs. A fraction cannot span two of them."""
    return gpus * int(1 / share) if share < 1 else int(gpus / share)


def _tasks(job: JobView) -> int:
    """Return how many tasks run at once in an executor."""
    gpus, share = pods.gpus(job, "executor"), float(job.text(TASK_SHARE) or 0)
    if share > 0 and not tasks_per_gpu(job):
        return max(1, tasks_with_share(gpus, share))
    return gpus * (tasks_per_gpu(job) or 1)


def _own_shm_mib(job: JobView) -> int | None:
    """Return the size of the job's own volume at /dev/shm, or None if it has none."""
    if not (mounted := [mount.name for mount in mounts(job, "executor") if mount.path == SHM]):
        return None
    limits = [volume.options.get("sizeLimit", "0") for volume in volumes(job, "executor") if volume.name in mounted]
    try:
        return max(map(quantity_mib, limits), default=0)
    except ValueError:
        return 0


def _size(draft: Draft, market: Offers, tasks: int) -> None:
    """What the job leaves open is first set to the least that works, and then grows into the cheapest node for that."""
    executor, task_cores = draft.spec["executor"], tasks * draft.whole("spark.task.cpus", 1)
    open_cores = not cpu_is_given(draft)
    open_heap, open_overhead = draft.setting("spark.executor.memory") is None, not pods.sets_overhead(draft)
    if open_heap:
        executor["memory"] = f"{_HEAP_MIB}m"
    least = tasks * _WORKER_MIB + max(_SHM_MIB, _own_shm_mib(draft) or 0)
    if open_overhead:
        least = max(least, pods.overhead_mib(draft, "executor", pods.heap_mib(draft, "executor")))
        executor["memoryOverhead"] = f"{least}m"
    # A node keeps part of one core for itself, so four tasks still fit on four vCPUs.
    millicores = task_cores * 1000 - 500 if open_cores else pods.spark_millicores(draft, "executor")
    request = _request(draft, millicores)
    if not (slot := _cheapest_slot(draft, market, request)):
        return
    if open_cores:
        millicores = (millicores + slot.cpu_millicores - request.cpu_millicores) // 10 * 10
        executor["cores"], executor["coreRequest"] = max(task_cores, round(millicores / 1000)), f"{millicores}m"
    if open_heap and open_overhead and slot.memory_mib > request.memory_mib:
        spare = slot.memory_mib - request.memory_mib
        executor["memory"] = f"{min(_MOST_HEAP_MIB, _HEAP_MIB + spare // 4)}m"
        executor["memoryOverhead"] = f"{least + max(0, slot.memory_mib - _request(draft, millicores).memory_mib)}m"


def _request(draft: Draft, millicores: int) -> Resources:
    memory = features.executor_mib(draft, pods.heap_mib(draft, "executor"))
    return pods.pod_around(draft, "executor", 1, millicores, memory).request


def _cheapest_slot(draft: Draft, market: Offers, request: Resources) -> Resources | None:
    """Return an executor's share of the cheapest node in the first pool that fits. A reserved node is free."""
    count = max(1, pods.initial_executors(draft))

    def cost(offer: Offer) -> tuple[bool, float]:
        held, price = offer.room.holds(request), offer.instance.usd_per_hour or math.inf
        # Other jobs take the remaining slices of a GPU.
        nodes = count / held if offer.pool.mig or offer.pool.time_slices else math.ceil(count / held)
        return not offer.is_reserved, price * nodes

    for tier in market.tiers(constraints(draft, "executor")):
        if best := min(fitting(tier, request), key=cost, default=None):
            held = best.room.holds(request)
            return Resources(best.room.cpu_millicores // held, int(best.room.memory_mib * MEMORY_SHARE) // held)
    return None
