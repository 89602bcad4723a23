"""Configuration that a job gives, and that nothing reads."""

import re
from pathlib import PurePosixPath

from sparkeks.base.rules import rule
from sparkeks.spec import dependencies, pods
from sparkeks.spec.checks import check
from sparkeks.spec.images import runtime_of
from sparkeks.spec.job import Keys, dig, dotted, texts
from sparkeks.spec.objects import CONFIG_MAP
from sparkeks.spec.view import ROLES, JobView, Role
from sparkeks.spec.volumes import CONF_DIR, Mount, mounts, volumes

_DEFAULTS = "spark-defaults.conf"
_NOT_LOADED = f"Spark on Kubernetes never loads {_DEFAULTS}"
_MOVE_DEFAULTS = "move its settings to sparkConf, or pass the file to sparkeks with --properties-file"
# Keys that people expect to exist, or that another platform has, with what Spark on Kubernetes calls them.
_RENAMED = (
    (r"spark\.(?:driverEnv|(?:kubernetes\.)?driver\.env)\.(.+)", r"spark.kubernetes.driverEnv.\1"),
    (r"spark\.(?:kubernetes\.executorEnv|(?:kubernetes\.)?executor\.env)\.(.+)", r"spark.executorEnv.\1"),
    (r"spark\.(driver|executor)\.(request|limit)\.cores", r"spark.kubernetes.\1.\2.cores"),
    (r"spark\.kubernetes\.(driver|executor)\.(?:request\.)?(memory|memoryOverhead)", r"spark.\1.\2"),
    (r"spark\.kubernetes\.(driver|executor)\.(label|annotation)s\.(.+)", r"spark.kubernetes.\1.\2.\3"),
    (r"spark\.(driver|executor)\.javaOptions", r"spark.\1.extraJavaOptions"),
    (r"spark\.(fs\.\w+\..+)", r"spark.hadoop.\1"),
)
_OTHER_PLATFORMS = {
    r"spark\.yarn\.(?!(driver|executor)\.memoryOverhead$)": "YARN",
    r"spark\.(emr-serverless|emr)\.|spark\.sql\.parquet\.fs\.optimized\.": "EMR",
    r"spark\.databricks\.(?!delta\.)": "Databricks",
    r"spark\.(cores\.max$|mesos\.|worker\.|deploy\.)": "standalone and Mesos clusters",
}
# Variables of spark-env.sh and other launchers, with the field that does their work here.
_VARIABLES = {
    "JAVA_OPTS": "{role}.javaOptions",
    "SPARK_JAVA_OPTS": "{role}.javaOptions",
    "SPARK_DRIVER_MEMORY": "driver.memory",
    "SPARK_WORKER_MEMORY": "executor.memory",
    "SPARK_WORKER_CORES": "executor.cores",
    "SPARK_EXECUTOR_INSTANCES": "executor.instances",
    "PYSPARK_SUBMIT_ARGS": "sparkConf and deps",
}
_SUBMIT_OPTIONS = {
    "--jars": "deps.jars",
    "--packages": "deps.packages",
    "--py-files": "deps.pyFiles",
    "--num-executors": "executor.instances",
    "--executor-memory": "executor.memory",
    "--executor-cores": "executor.cores",
    "--driver-memory": "driver.memory",
}


def _has_defaults(job: JobView, role: Role, mount: Mount) -> bool:
    if mount.path == CONF_DIR:
        return False  # which is refused
    source = next((each.options.get("name") for each in volumes(job, role) if each.name == mount.name), mount.name)
    other = job.beside(CONFIG_MAP, source or "") if mount.kind == "configMap" else None
    return PurePosixPath(mount.path).name == _DEFAULTS or bool(other and _DEFAULTS in other.data)


@check
def spark_defaults(job: JobView) -> None:
    """The driver starts with --properties-file, which takes the place of that file."""
    if name := job.get("sparkConfigMap"):
        other = job.beside(CONFIG_MAP, name)
        if not other or _DEFAULTS in other.data:
            message = f"sparkConfigMap is mounted, but {_NOT_LOADED} from it; only files such as log4j2.properties work"
            job.warn(("sparkConfigMap",), "not-loaded", message, _MOVE_DEFAULTS)
        elif "log4j.properties" in other.data and runtime_of(job).line >= "3.3":
            message = f"the {other} has log4j.properties, but Spark {runtime_of(job).line} reads log4j2.properties"
            job.warn(("sparkConfigMap",), "not-loaded", message, "convert the file to Log4j 2, and rename it")
    files = dependencies.files(job.spec, job.written.directory, "files")
    given = [file.keys for file in files if file.name == _DEFAULTS]
    for role in ROLES:
        given += [mount.keys for mount in mounts(job, role) if _has_defaults(job, role, mount)]
        given += [each.keys for key, each in pods.own_environment(job, role) if key == "SPARK_CONF_DIR"]
    if given:
        message = f"{_NOT_LOADED}, so {dotted(given[0])} changes no Spark setting"
        job.warn(given[0], "not-loaded", message, _MOVE_DEFAULTS)


@rule("not-loaded", "Spark on Kubernetes never reads a file or setting, such as `spark-defaults.conf` or YARN's")
@check
def settings(job: JobView) -> None:
    for key, setting in job.prefixed(""):
        if meant := next((found.expand(new) for old, new in _RENAMED if (found := re.fullmatch(old, key))), None):
            job.warn(setting.keys, "not-loaded", f"Spark on Kubernetes has no setting {key}", f"write {meant}")
        elif limited := re.fullmatch(r"spark\.kubernetes\.(driver|executor)\.limit\.memory", key):
            fix = f"remove it, and use {limited[1]}.memoryLimit"
            job.warn(setting.keys, "not-loaded", f"Spark on Kubernetes has no setting {key}", fix)
        elif platform := next((name for start, name in _OTHER_PLATFORMS.items() if re.match(start, key)), None):
            job.warn(setting.keys, "not-loaded", f"{key} is a setting for {platform}, and has no effect", "remove it")


@check
def emrfs_encryption(job: JobView) -> None:
    """S3A ignores EMRFS's settings, so the job would take ciphertext for rows, or write without its key."""
    if not job.text("spark.hadoop.fs.s3.impl").endswith(".S3AFileSystem"):
        return
    client_side = job.setting("spark.hadoop.fs.s3.cse.enabled")
    if client_side and job.flag("spark.hadoop.fs.s3.cse.enabled"):
        message = (
            f"{client_side}, but only EMRFS reads that setting: "
            "the job would read encrypted objects without decrypting them, and would not encrypt its output"
        )
        fix = "use server-side encryption for this data, or S3A's own fs.s3a.encryption.* settings, and remove it"
        job.error(client_side.keys, "not-loaded", message, fix)
    key = job.setting("spark.hadoop.fs.s3.serverSideEncryption.kms.keyId")
    if key and key.value.strip():
        message = f"{key}, but only EMRFS reads that setting, so the job's output would not be encrypted with this key"
        fix = "ask an admin to name the key as `kmsKey` in the team's grant of the bucket, and remove it"
        job.error(key.keys, "not-loaded", message, fix)


@check
def variables(job: JobView) -> None:
    for role in ROLES:
        for name, setting in pods.own_environment(job, role):
            if name in _VARIABLES and setting.keys[0] == role and job.origin(setting.keys) != "flag":
                fix = f"use {_VARIABLES[name].format(role=role)}, unless the job's own code reads the variable"
                job.warn(setting.keys, "not-loaded", f"Spark on Kubernetes does not read the variable {name}", fix)


@check
def arguments(job: JobView) -> None:
    """Arguments come after the main file, where spark-submit no longer reads options."""
    given = list(texts(job.get("arguments"), ("arguments",)))
    for (keys, text), (_, following) in zip(given, [*given[1:], ((), "")], strict=False):
        option = re.split(r"[=\s]", text, maxsplit=1)[0]
        is_conf = re.match(r"--conf[=\s]+spark\.", f"{text} {following}")
        if (is_conf or option in _SUBMIT_OPTIONS) and job.origin(keys) == "user":
            message = f"{option} in `arguments` goes to the job's own code, and spark-submit does not see it"
            job.warn(keys, "not-loaded", message, f"use {_SUBMIT_OPTIONS.get(option, 'sparkConf')} instead")


@check
def monitoring(job: JobView) -> None:
    has_prometheus = job.get("monitoring", "prometheus") or dig(job.written.spec, "monitoring", "prometheus")
    if job.get("monitoring") and not has_prometheus:
        message = "the operator ignores `monitoring` without its `prometheus` section"
        fix = (
            "remove it, since every job exports Spark's own Prometheus metrics; other sinks go in spark.metrics.conf.*"
        )
        job.warn(("monitoring",), "not-loaded", message, fix)
    for role in pods.exporter_roles(job):
        keys: Keys = ("sparkConf", f"spark.{role}.extraJavaOptions")
        if job.get(*keys) and not job.get(role, "javaOptions"):
            message = f"with monitoring.prometheus, the operator replaces {dotted(keys)} with the exporter's option"
            job.warn(keys, "not-loaded", message, f"move the options to {role}.javaOptions")
