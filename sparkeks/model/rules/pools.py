"""Rules for one pool file, against the instance catalogue."""

import re
from collections.abc import Iterator, Sequence

from sparkeks.base import names
from sparkeks.base.findings import closest, one_of
from sparkeks.base.rules import rule
from sparkeks.base.sizes import quantity_mib
from sparkeks.model.catalogue import Catalogue, InstanceType
from sparkeks.model.pools import MIG_PROFILES, PoolSpec
from sparkeks.model.problem import Problem
from sparkeks.model.rules import pool_check
from sparkeks.model.settings import Settings
from sparkeks.model.stack import select_types, warm_nodes

_RESERVED_LABEL = re.compile(r"((.*\.)?(kubernetes\.io|k8s\.io|karpenter\.sh|k8s\.aws|eks\.amazonaws\.com)|sparkeks)/")
_NEEDS_NEWER_DRIVER = {"g7"}


@rule("reserved-label", "A label's key is reserved")
@pool_check
def _taints_and_labels(spec: PoolSpec, settings: Settings, catalogue: Catalogue) -> Iterator[Problem]:
    taints = [(taint.key, taint.effect) for taint in spec.taints]
    for index, (key, effect) in enumerate(taints):
        if (key, effect) in taints[:index]:
            yield Problem(("taints", index), "taint", f"the pool already has the taint {key}:{effect}", "remove one")
    for key in spec.labels:
        if _RESERVED_LABEL.match(key):
            fix = "use a key under a domain of your own"
            yield Problem(("labels", key), "reserved-label", f"a pool may not set the label `{key}`", fix)


@pool_check
def _families(spec: PoolSpec, settings: Settings, catalogue: Catalogue) -> Iterator[Problem]:
    for index, family in enumerate(spec.families):
        yield from _family(("families", index), family, spec, catalogue)


@rule("unknown-family", "The instance family does not exist")
@rule("no-nvme", "The pool asks for NVMe storage, but a family has no NVMe disk")
@rule("gpu-driver", "A family needs a newer NVIDIA driver than the AMI has")
@rule("no-mig", "A family does not support MIG")
@rule("mig-profile", "The MIG profile is missing, or a family does not support it")
@rule("gpu-in-cpu-pool", "A CPU pool has GPU instances or a GPU limit")
def _family(path: tuple[str, int], family: str, spec: PoolSpec, catalogue: Catalogue) -> Iterator[Problem]:
    if family not in catalogue.families:
        if family in catalogue.types:
            fix = f"write {catalogue.types[family].family} here, and {catalogue.types[family].size} under `sizes`"
        else:
            meant = closest(family, catalogue.families)
            fix = (f"did you mean {meant}? " if meant else "") + "`sparkeks catalogue` fetches new families"
        yield Problem(path, "unknown-family", f"there is no instance family {family}", fix)
        return
    sample = catalogue.families[family][0]
    if spec.storage == "nvme" and not sample.nvme_gb:
        siblings = _siblings_with_nvme(sample, catalogue)
        fix = f"use {one_of(siblings)}, or set `storage: ebs`" if siblings else "set `storage: ebs`"
        yield Problem(path, "no-nvme", f"family {family} has no NVMe disk, but this pool asks for RAID0", fix)
    if spec.node_class in names.GPU_CLASSES:
        if not sample.gpus:
            yield Problem(path, "no-gpu", f"family {family} has no whole NVIDIA GPU", "use g5, g6 or g6e")
        elif family in _NEEDS_NEWER_DRIVER and not spec.ami:
            message = f"family {family} needs a newer NVIDIA driver than the EKS AMI has"
            yield Problem(path, "gpu-driver", message, "use g6, g6e or g7e, or set `ami` to an AMI that has the driver")
        elif spec.mig and family not in MIG_PROFILES:
            yield Problem(path, "no-mig", f"family {family} does not support MIG", f"use {one_of(MIG_PROFILES)}")
        elif spec.mig and spec.mig not in MIG_PROFILES[family]:
            message = f"family {family} has no MIG profile {spec.mig}"
            yield Problem(("mig",), "mig-profile", message, f"use {one_of(MIG_PROFILES[family])}")
    elif sample.gpus or sample.other_accelerator:
        message = f"family {family} has accelerators, which jobs of class {spec.node_class} would pay for and not use"
        yield Problem(path, "gpu-in-cpu-pool", message, "move it to a pool of class gpu, or remove it")


def _siblings_with_nvme(sample: InstanceType, catalogue: Catalogue) -> list[str]:
    """Return the families with NVMe of the same category and processor maker, and of the nearest generation."""
    distance = {
        family: abs(int(first.generation or 0) - int(sample.generation or 0))
        for family, (first, *_) in catalogue.families.items()
        if first.nvme_gb and (first.category, first.cpu_maker) == (sample.category, sample.cpu_maker)
    }
    nearest = [family for family in distance if distance[family] == min(distance.values())]
    return [family for family in nearest if len(family) == min(map(len, nearest))]


@rule("unknown-size", "None of the pool's families has that size")
@rule("no-group-sizes", "The stack uses Cluster Autoscaler, but the pool lists no sizes")
@rule("limit-too-low", "The limits are smaller than the pool's smallest node")
@rule("ami", "A pool with its own AMI has instance types of two architectures")
@pool_check
def _sizes(spec: PoolSpec, settings: Settings, catalogue: Catalogue) -> Iterator[Problem]:
    known = list(dict.fromkeys(i.size for family in spec.families for i in catalogue.families.get(family, ())))
    if not known:
        return  # no family exists, which is reported
    for key, sizes in (("sizes", spec.sizes), ("groupSizes", spec.group_sizes)):
        for index, size in enumerate(sizes):
            if size not in known:
                message = f"none of this pool's families has the size {size}"
                yield Problem((key, index), "unknown-size", message, f"use {one_of(known)}")
    grouped = settings.autoscaler == "cluster-autoscaler"
    if grouped and not (spec.group_sizes or spec.sizes):
        message = "Cluster Autoscaler needs a node group for each size in each zone, but this pool lists no sizes"
        yield Problem((), "no-group-sizes", message, "add a few sizes, such as `groupSizes: [4xlarge]`")
    types = select_types(catalogue, spec.families, (grouped and spec.group_sizes) or spec.sizes)
    memory_mib = quantity_mib(spec.limits.memory) if spec.limits.memory else None
    if types and not any(i.vcpu <= spec.limits.cpu and i.memory_mib <= (memory_mib or i.memory_mib) for i in types):
        smallest = min(types, key=lambda i: i.vcpu)
        message = f"the limits are smaller than one {smallest.name}, so this pool could not launch any node"
        fix = f"allow at least {smallest.vcpu} vCPUs and {smallest.memory_mib}Mi"
        yield Problem(("limits",), "limit-too-low", message, fix)
    fewest = min((_gpus(instance, spec) for instance in types), default=0)
    if spec.limits.gpus and spec.limits.gpus < fewest:
        message = (
            f"every node of this pool has {fewest} GPUs or more, which exceeds the limit, "
            "so it could not launch any node"
        )
        yield Problem(("limits", "gpus"), "limit-too-low", message, f"allow at least {fewest}, or add smaller sizes")
    if spec.ami and len({instance.arch for instance in types}) > 1:
        message = "an AMI has one architecture, and this pool has both Graviton and x86 families"
        yield Problem(("ami",), "ami", message, "list families of one architecture, and move the rest to another pool")
    yield from _warm(spec, types, memory_mib, settings)


def _gpus(instance: InstanceType, spec: PoolSpec) -> int:
    """Count as `Pool.gpus` does, but for a file whose MIG profile may still be wrong."""
    return instance.gpus * MIG_PROFILES.get(instance.family, {}).get(spec.mig or "", spec.time_slices or 1)


@rule("warm", "A pool's warm nodes do not match its instance types, exceed its limits, or cannot run the image")
def _warm(
    spec: PoolSpec, types: Sequence[InstanceType], memory_mib: int | None, settings: Settings
) -> Iterator[Problem]:
    if spec.warm_type and spec.warm_type not in (listed := [instance.name for instance in types]):
        key = "groupSizes" if settings.autoscaler == "cluster-autoscaler" and spec.group_sizes else "sizes"
        message = f"{spec.warm_type} does not match this pool's `families` and `{key}`"
        yield Problem(("warmType",), "warm", message, f"use {closest(spec.warm_type, listed) or one_of(listed)}")
    if not (warm := warm_nodes(spec, types)):
        return
    instance, limits = warm.instance, spec.limits
    caps = ((limits.cpu, instance.vcpu), (memory_mib, instance.memory_mib), (limits.gpus, _gpus(instance, spec)))
    if warm.nodes > (most := min(limit // each for limit, each in caps if limit and each)):
        message = f"the limits let jobs use {most} {instance.name} at once, but {warm.nodes} would be kept warm"
        yield Problem(("warm",), "warm", message, "keep fewer warm nodes, or raise the limits")
    if not instance.gpus and instance.arch not in settings.image.architectures:
        message = f"{instance.name} would be kept warm, but the stack's image does not run on {instance.arch}"
        yield Problem(("warm",), "warm", message, f"remove `warm`, or add {instance.arch} to image.architectures")


@rule("mig-class", "A pool with a MIG profile is not of the class `mig`")
@rule("spot-driver", "The driver pool allows Spot instances")
@pool_check
def _class(spec: PoolSpec, settings: Settings, catalogue: Catalogue) -> Iterator[Problem]:
    if spec.node_class == "mig" and not spec.mig:
        yield Problem(("class",), "mig-profile", "a pool of class mig must set its MIG profile", "add `mig: 1g.24gb`")
    if spec.mig and spec.node_class != "mig":
        message = f"jobs of class {spec.node_class} would get MIG slices by accident"
        yield Problem(("mig",), "mig-class", message, "set `class: mig`, or remove `mig`")
    if spec.node_class == "driver" and "spot" in spec.capacity:
        message = "if a driver's Spot node is reclaimed, its whole job fails"
        yield Problem(("capacity",), "spot-driver", message, "set `capacity: [on-demand]`")
    if spec.limits.gpus and spec.node_class not in names.GPU_CLASSES:
        message = f"a pool of class {spec.node_class} has no GPUs to limit"
        yield Problem(("limits", "gpus"), "gpu-in-cpu-pool", message, "remove `gpus`")


@pool_check
def _time_slices(spec: PoolSpec, settings: Settings, catalogue: Catalogue) -> Iterator[Problem]:
    at = ("timeSlices",)
    if not spec.time_slices:
        if spec.node_class == names.SHARED_GPU_CLASS:
            message = "a pool of class shared-gpu must say how many executors share a GPU"
            yield Problem(("class",), "time-slices", message, "add `timeSlices: 4`")
    elif spec.node_class not in ("gpu", names.SHARED_GPU_CLASS):
        message = f"only whole GPUs can be time-sliced, and this pool has the class {spec.node_class}"
        yield Problem(at, "time-slices", message, "remove `timeSlices`, or use a pool of class gpu")
    elif settings.cluster.existing and settings.cluster.existing.device_plugin:
        message = (
            "time slicing is a setting of the NVIDIA device plugin, and the stack does not manage this cluster's plugin"
        )
        yield Problem(at, "time-slices", message, "remove `timeSlices`, or use a MIG pool")
