"""Nodes that would take a pod, and should not."""

from sparkeks import features
from sparkeks.base import names
from sparkeks.base.findings import one_of
from sparkeks.base.rules import rule
from sparkeks.base.sizes import quantity_mib
from sparkeks.jobs.placement.offers import Offer, pool_names
from sparkeks.jobs.placement.place import Placement, placement_check
from sparkeks.spec import pods
from sparkeks.spec.images import image_of
from sparkeks.spec.view import JobView, Role
from sparkeks.spec.volumes import volumes


@placement_check
def suitable(job: JobView, placement: Placement) -> None:
    for placed in placement.roles:
        if placed.offers:
            _machines(job, placed.role, placed.offers)
            _classes(job, placed.role, placed.offers, placed.pod)
            _scratch(job, placed.role, placed.offers)


@rule("architecture", "An image or a package is not built for the nodes that would run it, or may not be")
@rule("driver-on-spot", "The driver could run on a spot node")
def _machines(job: JobView, role: Role, offers: list[Offer]) -> None:
    keys, image = (role, "nodeSelector"), image_of(job, role)
    if image.architectures and not any(offer.instance.arch in image.architectures for offer in offers):
        built_for = one_of(image.architectures)
        message = f"the {role} selects only {offers[0].instance.arch} nodes, but {image.reference} is for {built_for}"
        job.error(keys, "architecture", message, f"select a pool of {built_for} nodes")
    if role == "driver" and all(offer.capacity == "spot" for offer in offers):
        message = "the driver selects only spot nodes, and the job fails when EC2 reclaims its node"
        job.error(keys, "driver-on-spot", message, "remove the selector from the driver, so that it runs on-demand")


@rule("idle-gpu", "A CPU pod may start a GPU node, or a node has spare GPUs where smaller ones cost less")
@rule("mig", "The job could get either slices or whole GPUs, or asks for several slices")
def _classes(job: JobView, role: Role, offers: list[Offer], pod: pods.PodSet) -> None:
    keys, classes = (role, "nodeSelector"), {offer.pool.node_class for offer in offers}
    if role == "executor" and classes == {"driver"}:
        message = f"the executor's selectors leave only {pool_names(offers)}, whose capacity is kept for drivers"
        job.warn(keys, "no-pool", message, "remove the selector, or add a pool for executors that meets it")
    elif not pod.gpus and (on_gpus := [offer for offer in offers if offer.pool.has_gpus]):
        message = f"the {role} asks for no GPU, but may start a GPU node of {pool_names(on_gpus)}"
        job.warn((role, "tolerations"), "idle-gpu", message, "remove its GPU toleration, and select a CPU pool")
    elif names.SHARED_GPU_CLASS in classes:
        _shared_gpu(job, role, offers, pod)
    elif classes >= {"gpu", "mig"} or len({offer.pool.mig for offer in offers}) > 1:
        message = f"the {role} could get a whole GPU or a MIG slice of any size, from {pool_names(offers)}"
        job.error(keys, "mig", message, f"select one: {names.CLASS_LABEL}: gpu, or a MIG pool by {names.POOL_LABEL}")
    elif "mig" in classes and pod.gpus > 1:
        message = f"the {role} asks for {pod.gpus} MIG slices, but a process can use only one"
        job.error((role, "gpu"), "mig", message, "ask for 1 slice and more executors, or for whole GPUs")


@rule("time-slices", "A job or a pool uses time slices where they cannot work, such as with a SQL engine")
def _shared_gpu(job: JobView, role: Role, offers: list[Offer], pod: pods.PodSet) -> None:
    keys = (role, "nodeSelector")
    if engine := features.gpu_engine(job):
        message = f"the engine {engine.name} takes nearly all of a GPU's memory, so it cannot run on a time slice"
        job.error(keys, "time-slices", message, "use --engine spark, or a whole GPU or a MIG slice")
    elif any(not offer.pool.time_slices for offer in offers):
        message = f"the {role} could get either a time slice or a GPU of its own, from {pool_names(offers)}"
        fix = f"select one class: {names.CLASS_LABEL}: gpu or {names.SHARED_GPU_CLASS}"
        job.error(keys, "time-slices", message, fix)
    elif pod.gpus > 1:
        message = f"the {role} asks for {pod.gpus} time slices, which would give it no more of the GPU than one"
        job.error((role, "gpu"), "time-slices", message, "ask for 1, and for more executors")


@rule("scratch", "Scratch space is larger than the node's disk, or is in memory")
def _scratch(job: JobView, role: Role, offers: list[Offer]) -> None:
    """An emptyDir's size is a limit and no request, so the autoscaler does not see it."""
    disks = [offer.room.disk_mib for offer in offers]
    for volume in volumes(job, role):
        if volume.kind != "emptyDir" or volume.options.get("medium") == "Memory":
            continue
        try:
            size = quantity_mib(volume.options.get("sizeLimit", "0"))
        except ValueError:
            continue
        start = f"the volume {volume.name} may grow to {size // 1024} GiB, but"
        if size > max(disks):
            message = f"{start} the largest disk in {pool_names(offers)} has room for {max(disks) // 1024} GiB"
            job.error(volume.keys, "scratch", message, "lower sizeLimit, or use an OnDemand volume claim")
        elif size > min(disks):
            message = f"{start} the {role} may get a node with room for {min(disks) // 1024} GiB"
            fix = f"request that much ephemeral-storage for Spark's container in {role}.template"
            job.warn(volume.keys, "scratch", message, fix)


@placement_check
def gpu_stage(job: JobView, placement: Placement) -> None:
    if placement.gpu_stage and (offers := placement.gpu_stage.offers):
        cheapest = min(offers, key=lambda offer: offer.instance.usd_per_hour or float("inf")).instance
        price = f" at ${cheapest.usd_per_hour:.2f} an hour" if cheapest.usd_per_hour else ""
        message = f"the GPU stage starts more nodes while it runs; one executor needs a {cheapest.name}{price}"
        job.note(("metadata", "annotations"), "gpu-stages", message)
