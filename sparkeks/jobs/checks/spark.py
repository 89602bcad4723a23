"""Settings that Spark refuses, or silently ignores."""

import difflib
import functools
import math
import re

from sparkeks.base import names
from sparkeks.base.amounts import counted, cpu
from sparkeks.base.rules import rule
from sparkeks.base.sizes import MIB, parse_quantity, quantity_millicores, spark_size_bytes
from sparkeks.features.s3a.settings import EVENT_LOG, WAREHOUSE
from sparkeks.jobs.complete import defaults
from sparkeks.jobs.complete.values import READERS
from sparkeks.spec import dependencies, pods
from sparkeks.spec.checks import check, sized_check
from sparkeks.spec.job import dig, dotted
from sparkeks.spec.view import FIELDS, ROLES, JobView

_RESERVED_BYTES = 300 * MIB  # Spark needs a heap of 1.5 times this
# Below this an overhead was probably meant in GiB: the JVM alone needs more.
_MIN_OVERHEAD_MIB = 100
# By the operator's webhook, or by the teams' admission policy.
_DENIED = re.compile(
    r"spark\.(master|kubernetes\.driver\.master|kubernetes\.authenticate\.(?!.*serviceAccountName$).*)"
)
_KNOWN = {
    key.lower(): key
    for key in (
        *READERS,
        *FIELDS,
        *dependencies.KINDS.values(),
        *defaults.EVERY_JOB,
        *EVENT_LOG,
        "spark.eventLog.rolling.maxFileSize",
        WAREHOUSE,
        "spark.eventLog.dir",
        "spark.plugins",
        *(f"spark.{role}.resource.gpu.{name}" for role in ROLES for name in ("vendor", "discoveryScript")),
    )
}


@functools.lru_cache(maxsize=1024)
def _misspelt(key: str) -> str | None:
    """Only a slip of a letter or two counts, since Spark has many keys that differ by a word."""
    alike = (known for known in _KNOWN if abs(len(known) - len(key)) <= 1)
    return next((_KNOWN[match] for match in difflib.get_close_matches(key.lower(), alike, 1, 0.945)), None)


def _home_of(key: str) -> str:
    if key.startswith(("fs.", "mapreduce.", "mapred.", "hive.", "dfs.", "hadoop.", "parquet.", "javax.jdo.")):
        return "move it to hadoopConf"
    return "move it to driver.env and executor.env" if key.isupper() else f"write spark.{key}"


@rule("denied-setting", "The operator or the team's admission policy does not allow a setting")
@rule("unknown-setting", "A Spark setting is misspelt, in the wrong case, or in the wrong section")
@check
def keys(job: JobView) -> None:
    for key, value in job.conf.items():
        at, known = ("sparkConf", key), _KNOWN.get(key.lower().strip())
        if _DENIED.fullmatch(key) or (key == "spark.kubernetes.namespace" and value != job.metadata.get("namespace")):
            job.error(at, "denied-setting", f"the operator sets {key} itself, and refuses a job that does", "remove it")
        elif known and known != key:
            fix = f"write {known}"
            job.error(at, "unknown-setting", f"Spark would ignore `{key}`, since its keys are case-sensitive", fix)
        elif not key.startswith("spark."):
            message = f"Spark ignores {key}, since it does not start with `spark.`"
            job.warn(at, "unknown-setting", message, _home_of(key))
        elif key.endswith(".podTemplateFile"):
            message = f"the operator replaces {key} with a template of its own"
            job.warn(at, "ignored", message, "put the template under driver.template or executor.template")
        elif not known and not key.startswith("spark.hadoop.") and (meant := _misspelt(key[:200])):
            fix = f"write {meant}"
            job.warn(at, "unknown-setting", f"{key} looks like a misspelling, which Spark would ignore", fix)


@check
def hadoop_keys(job: JobView) -> None:
    for key, setting in job.entries("hadoopConf"):
        if key.startswith("spark."):
            message = f"the operator adds `spark.hadoop.` to each key of hadoopConf, so {key} does nothing"
            job.warn(setting.keys, "unknown-setting", message, "move it to sparkConf")


@check
def units(job: JobView) -> None:
    for part in (part for role in ROLES for part in pods.containers(job, role)):
        if pods.requested(part.tree).get(names.GPU, 0) % 1:
            fix = "ask for 1 GPU; for a fraction of one, use a MIG pool"
            job.error((*part.keys, "resources"), "bad-value", "containers cannot share a GPU", fix)
        for kind in ("requests", "limits"):
            for name in ("memory", "ephemeral-storage"):
                amount = dig(part.tree, "resources", kind, name)
                if amount and 0 < parse_quantity(amount) < MIB:
                    message = f"{name} `{amount}` is less than a MiB: Kubernetes counts bytes, and `m` is a thousandth"
                    job.error((*part.keys, "resources", kind, name), "bad-value", message, "write it like 512Mi")


def _meaning(text: str) -> int | str:
    try:
        return spark_size_bytes(text)
    except ValueError:
        return text.strip().lower()


@rule("conflict", "The job gives different values for the same thing in two places")
@sized_check
def conflicts(job: JobView) -> None:
    for key in (*FIELDS, "spark.kubernetes.memoryOverheadFactor"):
        spellings = job.spellings(key)
        for other in spellings[1:]:
            if _meaning(other.value) != _meaning(spellings[0].value):
                job.warn(other.keys, "conflict", f"{other}, but {spellings[0]}, which takes precedence", "remove it")


@check
def java_options(job: JobView) -> None:
    for role in ROLES:
        options = job.setting(f"spark.{role}.extraJavaOptions")
        if options and "-Xmx" in options.value:
            message = f"{dotted(options.keys)} sets -Xmx, which Spark refuses"
            job.error(options.keys, "bad-value", message, f"remove -Xmx, and set {role}.memory instead")
        elif options and role == "executor" and "-Dspark" in options.value:
            message = f"{dotted(options.keys)} sets a Spark setting with -Dspark, which Spark refuses"
            job.error(options.keys, "bad-value", message, "remove that option, and put the setting in sparkConf")
        default = f"spark.{role}.defaultJavaOptions"
        chosen = set(defaults.COLLECTOR_OPTION.findall(f"{job.text(default)} {options.value if options else ''}"))
        if len(chosen) > 1:
            message = (
                f"the {role}'s Java options name {' and '.join(sorted(chosen))}, "
                "but Java accepts only one garbage collector"
            )
            job.error(options.keys if options else job.where(default), "conflict", message, "keep one of them")


@sized_check
def sizes(job: JobView) -> None:
    reserved = job.text("spark.testing.reservedMemory", "0" if job.setting("spark.testing") else "")
    least = math.ceil(1.5 * (int(reserved) if re.fullmatch(r"[0-9]{1,15}", reserved) else _RESERVED_BYTES) / MIB)
    for role in ROLES:
        if (heap := pods.heap_mib(job, role)) < least:
            message = f"the {role} has a heap of {heap} MiB, and Spark does not start with less than {least} MiB"
            job.error(job.where(f"spark.{role}.memory"), "bad-value", message, f"use {max(512, least)}m or more")
        key = f"spark.{role}.memoryOverhead"
        if (overhead := job.mib(key, _MIN_OVERHEAD_MIB)) < _MIN_OVERHEAD_MIB:
            message = f"the {role}'s memory overhead is {overhead} MiB, so its pod is likely to be OOMKilled"
            job.warn(job.where(key), "bad-value", message, "remove it, or write it with its unit, like 1g")
    if (cpus := job.whole("spark.task.cpus", 1)) > (cores := pods.cores(job, "executor")):
        message = f"spark.task.cpus is {cpus}, but an executor has {counted(cores, 'core')}"
        job.error(job.where("spark.task.cpus"), "bad-value", message, f"use at most {cores}")
    if job.flag("spark.memory.offHeap.enabled") and not job.mib("spark.memory.offHeap.size", unit="b"):
        message = "off-heap memory is on, but has no size"
        fix = "add `spark.memory.offHeap.size: 2g`"
        job.error(job.where("spark.memory.offHeap.enabled"), "bad-value", message, fix)


@rule("limit", "A container's request is above its limit, or a stack exceeds a limit of AWS, Kubernetes or Pulumi")
@sized_check
def limits(job: JobView) -> None:
    """The API server refuses a container whose request is above its limit."""
    for role in ROLES:
        main, request = pods.spark_container(job, role), pods.spark_millicores(job, role)
        key = f"spark.kubernetes.{role}.limit.cores"
        limit = job.text(key) or (main and dig(main.tree, "resources", "limits", "cpu"))
        if limit and quantity_millicores(limit) < request:
            at = main.keys if main and not job.text(key) else job.where(key)
            message = f"the {role}'s CPU limit, {limit}, is below its request, {cpu(request)}"
            job.error(at, "limit", message, f"raise coreLimit to {request}m, or lower coreRequest")
        needed = pods.spark_memory_mib(job, role)
        if (limit := job.get(role, "memoryLimit")) and spark_size_bytes(limit) < needed * MIB:
            message = f"the {role}'s memoryLimit, {limit}, is below its request with overhead, {needed} MiB"
            job.error((role, "memoryLimit"), "limit", message, f"raise it to {needed}m, or remove it")
        for part in pods.containers(job, role):
            given = part.tree.get("resources", {})
            for name, amount in given.get("requests", {}).items():
                overwritten = part == main and name in ("cpu", "memory")
                most = given.get("limits", {}).get(name, amount)
                if not overwritten and parse_quantity(amount) > parse_quantity(most):
                    message = f"container {part.tree['name']} requests more {name} than its limit"
                    job.error((*part.keys, "resources"), "limit", message, "raise the limit, or lower the request")
        if main and (ignored := (dig(main.tree, "resources", "requests") or {}).keys() & {"cpu", "memory"}):
            message = f"Spark overwrites the template's {' and '.join(sorted(ignored))} request for its own container"
            fix = f"remove the request, and use {role}.coreRequest and {role}.memory"
            job.warn((*main.keys, "resources"), "ignored", message, fix)


@rule("allocation", "Spark would refuse the number of executors or the dynamic allocation settings")
@sized_check
def allocation(job: JobView) -> None:
    section = job.spec.get("dynamicAllocation", {})
    if section and "enabled" not in section:
        message = "dynamicAllocation is ignored without `enabled: true`"
        job.warn(("dynamicAllocation",), "ignored", message, "add `enabled: true`")
    count = pods.initial_executors(job)
    if not job.dynamic:
        if not count:
            job.error(job.where("spark.executor.instances"), "allocation", "the job has no executors", "use 1 or more")
        return
    most = job.setting("spark.dynamicAllocation.maxExecutors")
    if most and count > int(most.value):
        message = f"{most}, but minExecutors, initialExecutors or instances asks for {count}"
        job.error(most.keys, "allocation", message, f"raise maxExecutors to {count}, or start with fewer")
    elif not most:
        message = f"without maxExecutors the job can grow to the whole quota of {job.team.name}"
        job.note(job.where("spark.dynamicAllocation.enabled"), "allocation", message, "set maxExecutors")
    tracking = "spark.dynamicAllocation.shuffleTracking.enabled"
    migrates = job.flag("spark.decommission.enabled") and job.flag("spark.storage.decommission.shuffleBlocks.enabled")
    if not job.flag(tracking, True) and not migrates and not job.text("spark.shuffle.sort.io.plugin.class"):
        message = "dynamic allocation needs shuffle tracking or decommissioning, and both are off"
        job.error(job.where(tracking), "allocation", message, "remove it, so that shuffle tracking is on")
