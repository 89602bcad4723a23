"""Fills in Spark's GPU settings."""

import math

from sparkeks import features
from sparkeks.jobs.complete import models
from sparkeks.jobs.placement.offers import Offers
from sparkeks.model import image
from sparkeks.spec import pods
from sparkeks.spec.constraints import constraints
from sparkeks.spec.draft import Draft
from sparkeks.spec.gpu_wishes import tasks_per_gpu
from sparkeks.spec.images import image_of
from sparkeks.spec.pods import TASK_SHARE
from sparkeks.spec.view import TASKS_PER_GPU_ANNOTATION, JobView

VENDOR = "nvidia.com"
SPARKS_OWN_SCRIPT = "/opt/spark/examples/src/main/scripts/getGpusResources.sh"


def fill(draft: Draft, market: Offers) -> None:
    """Call this once the executor has its size."""
    gpus = pods.gpus(draft, "executor")
    if not gpus:
        return
    ours = image_of(draft, "executor").ours
    draft.default("spark.executor.resource.gpu.amount", str(gpus))
    draft.default("spark.executor.resource.gpu.vendor", VENDOR)
    draft.default("spark.executor.resource.gpu.discoveryScript", image.DISCOVERY_SCRIPT if ours else SPARKS_OWN_SCRIPT)
    each = tasks_per_gpu(draft)
    from_flag = draft.origin(("metadata", "annotations", TASKS_PER_GPU_ANNOTATION)) == "flag"
    if each and from_flag and not draft.is_from_flag(TASK_SHARE):
        draft.conf.pop(TASK_SHARE, None)
    tasks = gpus * (each or 1) if each or models.applies(draft) else pods.task_slots(draft)
    draft.default(TASK_SHARE, task_share(tasks, gpus))
    if (engine := features.gpu_engine(draft)) and needs_migration(draft, market):
        draft.defaults(engine.migration)
    if gpus > 1 and ours:
        draft.default(f"spark.executorEnv.{image.EXPECTED_GPUS_VARIABLE}", str(gpus))


def needs_migration(job: JobView, market: Offers) -> bool:
    """Return whether an executor may have to hand its shuffle data to the others while the job runs."""
    on_spot = any(offer.capacity == "spot" for offer in market.selected(constraints(job, "executor")))
    released_early = job.dynamic and not job.flag("spark.dynamicAllocation.shuffleTracking.enabled", True)
    migrates = job.flag("spark.decommission.enabled") and job.flag("spark.storage.decommission.shuffleBlocks.enabled")
    return migrates and (on_spot or released_early)


def task_share(slots: int, gpus: int) -> str:
    """Round down, since Spark runs floor(1 / share) tasks on a GPU, and 0.1667 would leave the sixth core idle."""
    return f"{max(1, 10_000 // math.ceil(slots / gpus)) / 10_000:g}"
