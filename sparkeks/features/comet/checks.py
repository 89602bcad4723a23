"""What Comet needs of a job."""

from sparkeks.base.findings import one_of
from sparkeks.base.rules import rule
from sparkeks.features.comet.settings import (
    OFF_HEAP_SIZE,
    VERSIONS,
    brings_own,
    images_without,
    is_loaded,
    is_ours_to_set_up,
    turned_off_by,
)
from sparkeks.spec.checks import check, sized_check
from sparkeks.spec.images import runtime_of
from sparkeks.spec.job import dotted
from sparkeks.spec.view import ENGINE_ANNOTATION, JobView


@rule("comet", "Comet is not loaded, or the job's shuffle manager or off-heap settings turn it off")
@check
def plugin(job: JobView) -> None:
    setting = next((each for _, each in job.prefixed("spark.comet.")), None)
    if setting and not is_loaded(job) and not job.annotation(ENGINE_ANNOTATION):
        message = f"{dotted(setting.keys)} does nothing, since the job does not run on Comet"
        job.warn(setting.keys, "comet", message, "remove it, or run on Comet with --engine comet")


@rule("comet-image", "The image lacks Comet's jar, or is not known to have it")
@check
def jar(job: JobView) -> None:
    if not is_loaded(job) or brings_own(job) or not (lacking := images_without(job)):
        return
    used = lacking[-1]
    if not used.known:
        if job.annotation(ENGINE_ANNOTATION):
            message = f"sparkeks does not know whether {used.reference} has Comet"
            job.warn(used.keys, "comet-image", message, "put its jar in /opt/spark/jars, or remove `image`")
    elif used.stock:
        fix = "remove `image` to use the stack's"
        job.error(used.keys, "comet-image", f"{used.reference} does not have Comet", fix)
    else:
        message = f"the stack has no Comet for Spark {runtime_of(job).line}"
        job.error(("sparkVersion",), "comet-image", message, f"use Spark {one_of(VERSIONS)}, or --engine spark")


@sized_check
def requirements(job: JobView) -> None:
    if not is_ours_to_set_up(job):
        return
    if key := turned_off_by(job):
        job.warn(job.where(key), "comet", f"with {key}: {job.text(key)}, Comet turns itself off", "remove the setting")
    elif not job.mib(OFF_HEAP_SIZE, unit="b"):
        message = f"Comet works in off-heap memory, and {OFF_HEAP_SIZE} is under 1 MiB"
        job.error(job.where(OFF_HEAP_SIZE), "comet", message, "remove the setting, or give a size such as 8g")
