"""Makes a command line that was written for spark-submit mean the same here, and says what has no effect."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import javaproperties

from sparkeks.base.textfile import read_text
from sparkeks.jobs.load.flag_table import FLAGS, JobOptions, flag_of

Note = tuple[str, str]  # a message and a fix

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
    """Return the options as spark-submit would understand them, and a note for each that has no effect here."""
    if not options.like_spark_submit:
        return options, []
    conf = (_properties(options.properties_file) if options.properties_file else {}) | dict(options.conf)
    master = conf.pop("spark.master", None)
    changes: dict[str, Any] = {"master": options.master or master}
    for name, flag in FLAGS.items():
        value, keys = getattr(options, name), [key for key in flag.settings if key in conf]
        if flag.repeats and keys:
            # As the values of a flag, their relative paths start in the working folder.
            changes[name] = [*value, *map(conf.pop, keys)]
        elif name in ("name", "team"):
            # A manifest keeps its own name and namespace, whatever the settings say.
            if is_bare and keys:
                setting = conf.pop(keys[0])
                changes[name] = value or setting
        elif value:
            # Spark ignores the setting where the flag is given.
            conf = {key: text for key, text in conf.items() if key not in keys}
    for old, new in _RENAMED:
        conf = {re.sub(f"^{old}", new, key): value for key, value in conf.items()}

    notes = [
        (f"{flag_of(name)} has no effect: {flag.no_effect}", flag.instead)
        for name, flag in FLAGS.items()
        if flag.no_effect and getattr(options, name)
    ]
    if (master := changes["master"]) and master.startswith("local"):
        notes.append((f"--master {master} has no effect", "to run on this machine, put --local before the file"))
    elif master:
        notes.append((f"--master {master} has no effect: the stack or kubeconfig selects the cluster", ""))
    if options.deploy_mode == "client":
        notes.append(("--deploy-mode client has no effect: the driver runs in a pod, without this machine's files", ""))
    if yarns := sorted(filter(_FOR_YARN.match, conf)):
        fix = "to retry a failed job, use --retries" if "spark.yarn.maxAppAttempts" in yarns else ""
        notes.append((f"these settings are for YARN, and are ignored: {', '.join(yarns)}", fix))
    kept = {key: value for key, value in conf.items() if key not in yarns and not _FOR_THE_OPERATOR.fullmatch(key)}
    return replace(options, conf=kept, **changes), notes


def _properties(path: Path) -> dict[str, str]:
    """Return the file's settings, with their values trimmed as Spark trims them."""
    return {key: value.strip() for key, value in javaproperties.loads(read_text(path)).items()}
