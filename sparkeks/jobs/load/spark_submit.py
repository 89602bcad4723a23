"""Makes a command line that was written for spark-submit mean the same here, and says what has no effect."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import javaproperties

from sparkeks.base.textfile import read_text
from sparkeks.jobs.load.flag_table import JobOptions, flag_of

Note = tuple[str, str]  # a message and a fix

_KERBEROS = ("it is for Kerberos, and the job uses its team's IAM role", "")
_NO_EFFECT = {
    "queue": (
        "it is for YARN, and the job waits in its team's queue",
        "to change its position in that queue, use --priority",
    ),
    "principal": _KERBEROS,
    "keytab": _KERBEROS,
    "proxy_user": ("the job uses its team's IAM role", ""),
    "supervise": ("it is for standalone clusters", "use --retries"),
    "total_executor_cores": ("it is for standalone clusters", "use --executors and --cores"),
    "load_spark_defaults": ("spark-defaults.conf is never read", "pass your file with --properties-file"),
}
# Settings that stand for an option. As options, their relative paths start in the working folder.
_LISTS = {
    "jars": ("spark.jars", "spark.yarn.dist.jars"),
    "files": ("spark.files", "spark.yarn.dist.files"),
    "archives": ("spark.archives", "spark.yarn.dist.archives"),
    "py_files": ("spark.submit.pyFiles", "spark.yarn.dist.pyFiles"),
    "packages": ("spark.jars.packages",),
}
_VALUES = {"name": "spark.app.name", "team": "spark.kubernetes.namespace", "master": "spark.master"}
# Spark ignores these where the option is given.
_OVERRULED = {
    "num_executors": "spark.executor.instances",
    "executor_cores": "spark.executor.cores",
    "executor_memory": "spark.executor.memory",
    "executors": "spark.executor.instances",
    "cores": "spark.executor.cores",
    "memory": "spark.executor.memory",
    "driver_cores": "spark.driver.cores",
    "driver_memory": "spark.driver.memory",
    "driver_java_options": "spark.driver.extraJavaOptions",
}
_RENAMED = (
    (r"spark\.yarn\.appMasterEnv\.", "spark.kubernetes.driverEnv."),
    (r"spark\.yarn\.(?=(driver|executor)\.memoryOverhead$)", "spark."),
)
_FOR_YARN = re.compile(r"spark\.(yarn\.|shuffle\.service\.|kerberos\.)")
_FOR_THE_OPERATOR = re.compile(
    r"spark\.(submit\.deployMode|kubernetes\.(file\.upload\.path|context|submission\..*"
    r"|authenticate\.(?!.*serviceAccountName$).*))"
)


def adapt(options: JobOptions, *, is_bare: bool) -> tuple[JobOptions, list[Note]]:
    """A manifest keeps its own name and namespace, whatever the settings say."""
    if not options.like_spark_submit:
        return options, []
    conf = (_properties(options.properties_file) if options.properties_file else {}) | dict(options.conf)
    changes: dict[str, Any] = {}
    for option, keys in _LISTS.items():
        changes[option] = [*getattr(options, option), *(conf.pop(key) for key in keys if key in conf)]
    for option, key in _VALUES.items():
        value = conf.pop(key, None) if is_bare or option == "master" else None
        changes[option] = getattr(options, option) or value
    for key in (key for option, key in _OVERRULED.items() if getattr(options, option)):
        conf.pop(key, None)
    for old, new in _RENAMED:
        conf = {re.sub(f"^{old}", new, key): value for key, value in conf.items()}

    notes = [
        (f"{flag_of(option)} has no effect: {why}", fix)
        for option, (why, fix) in _NO_EFFECT.items()
        if getattr(options, option)
    ]
    if (master := changes["master"]) and master.startswith("local"):
        notes.append((f"--master {master} has no effect", "to run on this machine, put --local before the file"))
    elif master:
        notes.append((f"--master {master} has no effect: the stack or kubeconfig selects the cluster", ""))
    if options.deploy_mode == "client":
        notes.append(("--deploy-mode client has no effect: the driver runs in a pod, without this machine's files", ""))
    if yarns := sorted(filter(_FOR_YARN.match, conf)):
        fix = "to retry a failed job, use --retries" * ("spark.yarn.maxAppAttempts" in yarns)
        notes.append((f"these settings are for YARN, and are ignored: {', '.join(yarns)}", fix))
    kept = {key: value for key, value in conf.items() if key not in yarns and not _FOR_THE_OPERATOR.fullmatch(key)}
    return replace(options, conf=kept, **changes), notes


def _properties(path: Path) -> dict[str, str]:
    """Spark trims the values too."""
    return {key: value.strip() for key, value in javaproperties.loads(read_text(path)).items()}
