"""Volumes that would not mount, or not where the job thinks."""

from pathlib import PurePosixPath

from sparkeks.base.findings import Severity, one_of
from sparkeks.base.rules import rule
from sparkeks.base.sizes import MIB, parse_quantity
from sparkeks.spec import objects, pods
from sparkeks.spec.checks import check, sized_check
from sparkeks.spec.job import DNS_LABEL, dotted, texts
from sparkeks.spec.spelling import likely
from sparkeks.spec.view import ROLES, SHARED_CLAIMS_ANNOTATION, JobView, Role
from sparkeks.spec.volumes import (
    CLAIM,
    CONF_DIR,
    ON_DEMAND,
    SPARK_KINDS,
    WORK_DIR,
    Volume,
    conf_prefix,
    mounts,
    volumes,
)

_NEEDED_OPTIONS = {CLAIM: ("claimName",), "nfs": ("path", "server")}
_SPARKS_FOLDERS = ("/opt", "/opt/spark", "/opt/spark/jars", "/opt/spark/bin")


@rule("volume", "A volume is undefined or incomplete, or its mount path is taken or hides Spark's files")
@check
def names_mounted(job: JobView) -> None:
    shared = {part.tree["name"] for part in pods.parts(job, "volumes")}
    containers = (container for role in ROLES for container in pods.containers(job, role))
    unmounted = shared - {mount["name"] for each in containers for mount in each.tree.get("volumeMounts", ())}
    is_damaged = not job.reported_earlier.isdisjoint(("wrong-type", "missing-field"))
    # A volume that could not be read has been reported.
    damaged = {text for _, text in texts(job.written.spec.get("volumes"))} - shared if is_damaged else set()
    # A mount that is misspelt or unreadable also leaves its volume unused.
    mounts_are_sound = not is_damaged and "unknown-field" not in job.reported_earlier
    for role in ROLES:
        present = {volume.name for volume in volumes(job, role)}
        present |= {f"{each['name']}-vol" for each in job.get(role, "configMaps") or ()}
        present |= {f"{each['name']}-volume" for each in job.get(role, "secrets") or ()}
        # Spark makes a first scratch volume by itself.
        present.add(f"{pods.SCRATCH_PREFIX}1")
        for container in pods.containers(job, role):
            is_role = container.keys == (role,)
            for mount in pods.parts(job, *container.keys, "volumeMounts"):
                name, available = mount.tree["name"], shared if is_role else present
                if name in available or name in damaged:
                    continue
                if name in shared:
                    fix = f"mount it in {role}.volumeMounts too, since the operator adds only those volumes to the pod"
                elif meant := likely(name, available & unmounted):
                    fix = f"write {meant}"
                elif is_role:
                    fix = "define it under `volumes`"
                else:
                    fix = f"define it under `volumes`, and mount it in {role}.volumeMounts too"
                job.error((*mount.keys, "name"), "volume", f"the {role}'s pod has no volume named {name}", fix)
                mounts_are_sound = False
    for part in pods.parts(job, "volumes"):
        if mounts_are_sound and part.tree["name"] in unmounted:
            message = f"no container mounts the volume {part.tree['name']}, so the operator leaves it out"
            fix = "remove it, or add it to driver.volumeMounts or executor.volumeMounts"
            job.warn(part.keys, "ignored", message, fix)


@check
def mount_paths(job: JobView) -> None:
    """The API server refuses a container with two mounts at one path, and Spark adds some of its own."""
    for role in ROLES:
        own = mounts(job, role)
        has_scratch = any(mount.name.startswith(pods.SCRATCH_PREFIX) for mount in own)
        has_conf = role == "driver" or not job.flag("spark.kubernetes.executor.disableConfigMap")
        by_path: dict[str, str] = {}
        for mount in own:
            start = f"the {role} mounts {mount.name} at {mount.path}"
            if mount.path == CONF_DIR and has_conf:
                fix = "mount it elsewhere; Spark settings go in sparkConf, and log4j2.properties in a sparkConfigMap"
                job.error(mount.keys, "volume", f"{start}, where Spark mounts its own configuration", fix)
            elif mount.path in job.listed("spark.local.dir") and not has_scratch:
                fix = f"remove spark.local.dir, and to shuffle on this volume, name it {pods.SCRATCH_PREFIX}1"
                message = f"{start}, where Spark mounts its scratch space, from spark.local.dir"
                job.error(mount.keys, "volume", message, fix)
            elif by_path.setdefault(mount.path, mount.name) != mount.name:
                message = f"{mount.path} is mounted twice in the {role}: from {by_path[mount.path]} and {mount.name}"
                job.error(mount.keys, "volume", message, "give each mount its own path")
            elif mount.path in _SPARKS_FOLDERS:
                fix = f"mount it at a new folder, such as /mnt/{mount.name}, and name its jars under deps.jars"
                # Another container may copy Spark into the volume first.
                severity: Severity = "error" if mount.kind in ("configMap", "secret") else "warning"
                job.report(severity, mount.keys, "volume", f"{start}, which hides the image's own files there", fix)
            elif mount.path in (WORK_DIR, "/tmp") and mount.read_only:
                fix = f"mount it at a folder below, such as {PurePosixPath(mount.path, mount.name)}"
                job.warn(mount.keys, "volume", f"{start}, which makes it read-only, but Spark writes there", fix)
        for container in (*pods.sidecars(job, role), *pods.init_containers(job, role)):
            seen: set[str] = set()
            for part in pods.parts(job, *container.keys, "volumeMounts"):
                if (path := part.tree["mountPath"]) in seen:
                    message = f"{path} is mounted twice in {dotted(container.keys)}"
                    job.error(part.keys, "volume", message, "give each mount its own path")
                seen.add(path)


@rule("host-path", "A volume is a `hostPath`, which teams may not use")
@check
def definitions(job: JobView) -> None:
    for role in ROLES:
        for volume in volumes(job, role):
            if not DNS_LABEL.fullmatch(volume.name):
                fix = "use up to 63 lowercase letters, digits and dashes"
                job.error(volume.keys, "volume", f"`{volume.name}` is not a valid volume name", fix)
            if volume.is_scratch and volume.options.get("medium") == "Memory":
                message = f"shuffle files in the volume {volume.name} count against the pod's memory limit"
                job.warn(volume.keys, "scratch", message, "remove `medium` to shuffle on NVMe")
            if volume.kind == "hostPath":
                message = f"the volume {volume.name} is a hostPath, which Pod Security refuses in a team's namespace"
                fix = "for temporary files use an emptyDir; for existing files use deps, a ConfigMap or a claim"
                job.error(volume.keys, "host-path", message, fix)
            elif volume.through_spark:
                _for_spark(job, role, volume)
            elif volume.options.get("claimName") == ON_DEMAND:
                message = f"Spark creates an {ON_DEMAND} claim only for a volume that is described in its settings"
                fix = f"describe the volume in sparkConf, under {conf_prefix(role, volume)}"
                job.error(volume.keys, "volume", message, fix)
    if job.flag("spark.kubernetes.local.dirs.tmpfs"):
        message = "shuffle files in tmpfs count against the executor's memory limit"
        fix = "remove the setting to shuffle on NVMe, or raise memoryOverhead by the shuffle's size"
        job.warn(job.where("spark.kubernetes.local.dirs.tmpfs"), "scratch", message, fix)


def _for_spark(job: JobView, role: Role, volume: Volume) -> None:
    prefix = conf_prefix(role, volume)
    if volume.kind not in SPARK_KINDS:
        message = f"Spark itself mounts the volume {volume.name}, and does not support the type {volume.kind}"
        job.error(volume.keys, "volume", message, f"use {one_of(kind for kind in SPARK_KINDS if kind != 'hostPath')}")
        return
    needed = (*_NEEDED_OPTIONS.get(volume.kind, ()), *(("sizeLimit",) if volume.is_on_demand else ()))
    missing = [f"options.{option}" for option in needed if not volume.options.get(option)]
    if missing := [*missing, *(() if volume.mount_path else ("mount.path",))]:
        fix = f"set {' and '.join(prefix + key for key in missing)}"
        job.error(volume.keys, "volume", f"the volume {volume.name} has no {' and no '.join(missing)}", fix)
    try:
        if 0 < parse_quantity(size := volume.options.get("sizeLimit") or "0") < MIB:
            raise ValueError(f"sizeLimit `{size}` is less than a MiB: Kubernetes counts bytes")
    except ValueError as error:
        job.error(job.where(f"{prefix}options.sizeLimit"), "bad-value", str(error), "write it like 100Gi")
    if volume.is_on_demand and (storage_class := volume.options["storageClass"]) != job.platform.storage_class:
        message = (
            f"the stack does not create the storage class {storage_class}, and without it the {role} stays Pending"
        )
        job.warn(job.where(f"{prefix}options.storageClass"), "volume", message, f"use {job.platform.storage_class}")
    if volume.is_on_demand and not volume.is_scratch:
        message = f"Spark does not keep shuffle files on the volume {volume.name}"
        job.note(volume.keys, "scratch", message, f"if it should, name the volume {pods.SCRATCH_PREFIX}1")


@rule("shared-claim", "Several pods mount a claim that is not known to be `ReadWriteMany`")
@sized_check
def shared_claims(job: JobView) -> None:
    """Report a claim that several pods mount, since an EBS volume attaches to one node."""
    growing = job.dynamic and job.whole("spark.dynamicAllocation.maxExecutors", 2) > 1
    counts = {"driver": 1, "executor": max(2 if growing else 1, pods.initial_executors(job))}
    declared = job.annotation_words(SHARED_CLAIMS_ANNOTATION)
    users: dict[str, list[tuple[Role, Volume]]] = {}
    for role in ROLES:
        for volume in volumes(job, role):
            claim = volume.options.get("claimName") if volume.kind == CLAIM else None
            if claim and claim not in declared and ON_DEMAND not in claim and "SPARK_EXECUTOR_ID" not in claim:
                users.setdefault(claim, []).append((role, volume))
    for claim, uses in users.items():
        count, (role, volume), other = sum(counts[role] for role, _ in uses), uses[-1], job.beside(objects.CLAIM, claim)
        if count < 2 or (other and other.is_shareable):
            continue
        message = f"{count} pods would mount the claim {claim}, but an EBS volume attaches to only one node"
        fix = f"for a new volume in each pod, {_on_demand(role, volume)}; to share data, "
        if other:
            fix += "make the claim ReadWriteMany, on a file system such as EFS"
        else:
            fix += f"add a ReadWriteMany claim to this file, or name it in the annotation {SHARED_CLAIMS_ANNOTATION}"
        is_certain = not all(each.read_only for _, each in uses)
        job.report("error" if is_certain else "warning", volume.keys, "shared-claim", message, fix)


def _on_demand(role: Role, volume: Volume) -> str:
    """Return how to give each pod a claim of its own, which only Spark's settings can describe."""
    options = f"{conf_prefix(role, volume)}options.claimName: {ON_DEMAND} and options.sizeLimit: 100Gi"
    if volume.keys[0] == "sparkConf":
        return f"set {options}"
    return f"replace the volume and its mount with the settings {options} and mount.path: {volume.mount_path}"
