"""Runs a job locally with RAPIDS in explain-only mode, and lists the operators that could not run on a GPU."""

import os
import platform
import re
import subprocess
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sparkeks.base.cache import cache_folder
from sparkeks.base.findings import UserError
from sparkeks.features.connector import extend
from sparkeks.features.rapids import versions
from sparkeks.features.rapids.settings import EXACT_RESULTS, PLUGIN
from sparkeks.image import maven
from sparkeks.model.runtime import LATEST_RUNTIME
from sparkeks.model.stack import Stack
from sparkeks.run.local.local_job import adapted
from sparkeks.run.local.local_spark import installed_version, local_run, machine_for
from sparkeks.spec.job import Job

_JAR = versions.jar(LATEST_RUNTIME)
_SETTINGS = {
    "spark.plugins": PLUGIN,
    "spark.rapids.sql.enabled": "true",
    "spark.rapids.sql.mode": "explainOnly",
    "spark.rapids.sql.explain": "ALL",
    # Adaptive execution explains each query many times, and blames shuffles that would be on the GPU in a real run.
    "spark.sql.adaptive.enabled": "false",
    # The plugin can take longer to load than the first heartbeat waits, which fills the log with harmless errors.
    "spark.executor.heartbeatInterval": "100s",
}
# The plans get a logger and a file of their own, so that a job's `setLogLevel` cannot hide them.
_LOGGING = """\
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %p %c{1}: %m%n%ex
appender.plans.type = File
appender.plans.name = plans
appender.plans.fileName = ${env:SPARKEKS_PLANS}
logger.plans.name = com.nvidia.spark.rapids.GpuOverrides
logger.plans.level = warn
logger.plans.additivity = false
logger.plans.appenderRef.plans.ref = plans
"""
# The marks: * on the GPU, ! not, ^ an expression that a GPU operator hands to the CPU, @ held back by its operator.
_NODE = re.compile(r" *(?P<mark>[*!^@])(?P<kind>\w*) <(?P<name>[^>]+)>(?P<rest>.*)")
_REFUSAL = re.compile(r"(?:(?:cannot|will not) run on GPU|via CPU bridge) because (.*)")
# These only point to another part of the plan, which has a line and a reason of its own.
_INDIRECT = {
    "it avoids excess CPU and GPU transfers",
    "not all expressions can be replaced",
    "not all partitioning can be replaced",
    "not all scans can be replaced",
}
_COLUMN_ID = re.compile(r"#\d+L?")


@dataclass
class Explanation:
    on_gpu: int = 0
    on_cpu: int = 0
    # How often each operator or expression was refused for each reason.
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)


def read_plans(lines: Iterable[str]) -> Explanation:
    found = Explanation()
    for line in lines:
        if not (node := _NODE.match(line)):
            continue
        refusal = _REFUSAL.search(node["rest"])
        # An operator that RAPIDS has no rule for has no kind either.
        if node["kind"] == "Exec" or (not node["kind"] and node["name"].endswith("Exec")):
            found.on_gpu += node["mark"] == "*"
            found.on_cpu += node["mark"] in "!@"
        reasons = [r for r in refusal[1].strip().split("; ") if r not in _INDIRECT] if refusal else []
        if reasons:
            name = f"{node['name']}, inside a GPU operator" if node["mark"] == "^" else node["name"]
            found.refusals[name, _COLUMN_ID.sub("", "; ".join(reasons))] += 1
    return found


def describe(found: Explanation) -> str:
    total = found.on_gpu + found.on_cpu
    if not total:
        return "The job ran no SQL or DataFrame query. RAPIDS accelerates only those, so it would not use a GPU."
    lines = [f"RAPIDS {_JAR.version} would run {found.on_gpu} of {total} SQL operators on the GPU."]
    if found.refusals:
        lines += ["", "What would stay on the CPU, and why:"]
    for (name, reason), count in found.refusals.most_common():
        lines.append(f"  {name} ({count} times)" if count > 1 else f"  {name}")
        lines += textwrap.wrap(reason, 116, initial_indent="    ", subsequent_indent="    ", max_lines=4)
    return "\n".join([*lines, "", "These figures count operators, not run time. RDD code always stays on the CPU."])


def rapids_jar(say: Callable[[str], None]) -> Path:
    """Return the RAPIDS jar that the GPU image has. It is fetched into the cache the first time."""
    architecture = "arm64" if platform.machine() in ("aarch64", "arm64") else "amd64"
    folder = cache_folder() / "rapids"
    jar = folder / _JAR.file_name(architecture)
    if jar.exists():
        return jar
    fix = f"or put that jar ({_JAR.group}:{_JAR.artifact}:{_JAR.version}) at {jar}"
    say(f"Fetching RAPIDS {_JAR.version} (1 GB, only the first time) to {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    # Moved into place when whole, so that an interrupted download is not taken for the jar.
    with TemporaryDirectory(dir=folder) as scratch:
        try:
            maven.fetch([_JAR], Path(scratch), architecture)
        except UserError as error:
            raise UserError(error.findings[0].message, f"{error.findings[0].fix}, {fix}", code="rapids-jar") from error
        (Path(scratch) / jar.name).replace(jar)
    return jar


def explain_gpu(job: Job, stack: Stack | None, say: Callable[[str], None]) -> tuple[bool, str]:
    """Run the job. Return whether it succeeded, and a text on what would stay on the CPU."""
    own = adapted(job, stack).conf
    _require_supported_spark()
    extend(own, "spark.plugins", PLUGIN)
    machine = replace(machine_for(job, stack, say), engines=())
    class_path = os.pathsep.join(filter(None, [str(rapids_jar(say)), own.get("spark.driver.extraClassPath")]))
    conf = {key: value for key, value in EXACT_RESULTS.items() if key not in own}
    conf |= _SETTINGS | {"spark.plugins": own["spark.plugins"], "spark.driver.extraClassPath": class_path}
    with local_run(job, machine, conf) as run, TemporaryDirectory(prefix="sparkeks-") as scratch:
        logging, plans = Path(scratch, "log4j2.properties"), Path(scratch, "plans.log")
        logging.write_text(_LOGGING)
        plans.touch()
        env = run.env | {"LOG4J_CONFIGURATION_FILE": str(logging), "SPARKEKS_PLANS": str(plans)}
        succeeded = subprocess.run(run.command, env=env).returncode == 0
        with plans.open(errors="replace") as lines:
            found = read_plans(lines)
    if succeeded:
        return True, describe(found)
    partial = f"The job failed, so this covers only the queries that ran before the failure.\n{describe(found)}"
    return False, partial if found.on_gpu + found.on_cpu else ""


def _require_supported_spark() -> None:
    if not versions.supports(_JAR.version, version := installed_version()) or version.startswith("3."):
        message = f"RAPIDS {_JAR.version} does not run on the installed PySpark {version}"
        raise UserError(message, f"run `pip install pyspark=={LATEST_RUNTIME.spark}`", code="rapids-version")
