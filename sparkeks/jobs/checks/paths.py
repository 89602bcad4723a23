"""Settings that name a file which must be in the container when Java starts: agents, class paths, configuration."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from sparkeks.base.rules import rule
from sparkeks.model import image
from sparkeks.spec import dependencies, pods
from sparkeks.spec.checks import check
from sparkeks.spec.images import image_of
from sparkeks.spec.job import dotted
from sparkeks.spec.view import ROLES, JobView, Role, Setting
from sparkeks.spec.volumes import WORK_DIR, mounts

_AGENT = re.compile(r"-(?:javaagent|agentpath):([^\s=\"']+)")
_FILE_OPTION = re.compile(
    r"-D(?:log4j2?\.configuration(?:File)?|javax\.net\.ssl\.(?:trust|key)Store|java\.security\.(?:auth\.login\.config"
    r"|krb5\.conf))=(?:file:/*(?=/))?(/[^\s\"']+)"
)
_JAVA_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")
_PYTHON_SETTINGS = ("spark.pyspark.python", "spark.pyspark.driver.python")
# Folders of the known images whose content we do not list, and those that the operator mounts.
_UNLISTED = (
    *("/opt/java", "/opt/spark/conf", "/opt/spark/python", "/usr/bin", "/usr/local", "/etc/ssl", image.JAVA_HOME),
    *("/etc/spark/conf", "/etc/hadoop/conf", "/etc/metrics/conf", "/var/run/secrets"),
)
_SPARKS_JARS = "/opt/spark/jars"
_MOUNT_IT = "mount a volume that holds it, or use an image of your own"


def _is_mounted(job: JobView, role: Role, path: str) -> bool:
    """Return whether a volume may hold the file. An emptyDir does only if another container puts it there."""
    filled = bool(pods.init_containers(job, role) or pods.sidecars(job, role))
    return any(mount.holds(path) and (mount.kind != "emptyDir" or filled) for mount in mounts(job, role))


def _is_absent(job: JobView, role: Role, path: str) -> bool:
    used = image_of(job, role)
    if not used.known or not path.startswith("/") or re.search(r"[${]", path) or _is_mounted(job, role, path):
        return False
    return not image.holds(path) and not any(map(PurePosixPath(path).is_relative_to, _UNLISTED))


def _java_options(job: JobView, role: Role) -> Iterator[Setting]:
    yield from filter(None, (job.setting(f"spark.{role}.{name}JavaOptions") for name in ("default", "extra")))
    yield from (setting for name, setting in pods.own_environment(job, role) if name in _JAVA_VARIABLES)


def _image(job: JobView, role: Role) -> str:
    return "the stack's image" if image_of(job, role).ours else image_of(job, role).reference


@rule("java-agent", "A Java agent, such as the JMX exporter, is not in the container when Java starts")
@check
def agents(job: JobView) -> None:
    """Java does not start without an agent that it is given, and Spark fetches a job's files only afterwards."""
    fetched = dependencies.files(job.spec, job.written.directory, "jars", "files")
    late = {file.name for file in fetched if file.scheme != "local"}
    for role in ROLES:
        named = [Setting(each.keys, path) for each in _java_options(job, role) for path in _AGENT.findall(each.value)]
        if role in pods.exporter_roles(job):
            named += job.given_at(("monitoring", "prometheus", "jmxExporterJar"))
        for agent in named:
            path, start = PurePosixPath(WORK_DIR, agent.value), f"loads the Java agent {agent.value}"
            if agent.keys[0] == "monitoring":
                fix = f"remove `monitoring`, since every job exports Spark's own Prometheus metrics; or {_MOUNT_IT}"
            else:
                fix = "remove the option, or have an init container copy the agent to an emptyDir mounted at that path"
            if _is_mounted(job, role, str(path)) or re.search(r"[${]", agent.value):
                continue
            known = image_of(job, role).known
            if re.match(r"\w+://", agent.value):
                message = f"{start}, but Java takes only a path in the container"
                job.report_pod(role, "error", agent.keys, "java-agent", message, fix)
            elif path.name in late and path.is_relative_to(WORK_DIR):
                message = f"{start}, but Spark downloads the job's files only after Java has started"
                job.report_pod(role, "error" if known else "warning", agent.keys, "java-agent", message, fix)
            elif _is_absent(job, role, str(path)):
                message = f"{start}, which {_image(job, role)} does not have, so Java would not start"
                job.report_pod(role, "error", agent.keys, "java-agent", message, fix)
            elif not known:
                message = f"{start}, and does not start unless {_image(job, role)} has that file"
                job.report_pod(role, "note", agent.keys, "java-agent", message)


@check
def files(job: JobView) -> None:
    """Spark starts without most of these, and then does not do what the job asks for."""
    for role in ROLES:
        named = [Setting(s.keys, path) for s in _java_options(job, role) for path in _FILE_OPTION.findall(s.value)]
        named += filter(None, map(job.given, ("spark.metrics.conf", *_PYTHON_SETTINGS)))
        named += (each for name, each in pods.own_environment(job, role) if name == "PYSPARK_PYTHON")
        if role in pods.exporter_roles(job):
            named += job.given_at(("monitoring", "metricsPropertiesFile"), ("monitoring", "prometheus", "configFile"))
        if class_path := job.given(f"spark.{role}.extraClassPath"):
            named += [Setting(class_path.keys, entry) for entry in class_path.value.split(":")]
        absent: dict[tuple[str | int, ...], list[str]] = {}
        for setting in named:
            path = PurePosixPath(setting.value.strip())
            # Spark's own jars are not listed, and it fetches the job's into its working folder.
            unlisted = setting.keys == (class_path and class_path.keys) and path.is_relative_to(_SPARKS_JARS)
            if not unlisted and not path.is_relative_to(WORK_DIR) and _is_absent(job, role, str(path)):
                absent.setdefault(setting.keys, []).append(str(path))
        for keys, paths in absent.items():
            listed = f"{paths[0]} and {len(paths) - 1} more paths" if len(paths) > 2 else " and ".join(paths)
            message = f"reads {dotted(keys)}, but cannot find {listed} in {_image(job, role)}"
            job.report_pod(role, "warning", keys, "not-in-image", message, f"remove it, {_MOUNT_IT}")
