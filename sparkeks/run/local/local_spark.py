"""Runs a job on this machine's Spark, without the settings that only a cluster can honour."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sparkeks.base import names
from sparkeks.base.durations import moments
from sparkeks.base.findings import InputError, UserError, has_errors
from sparkeks.features import CONNECTORS, ENGINES, FEATURES
from sparkeks.features.connector import extend
from sparkeks.features.feature import LocalCatalog
from sparkeks.features.glue.local import adopt_tables
from sparkeks.jobs.load.schema import conform
from sparkeks.model import image
from sparkeks.model.runtime import LATEST_RUNTIME, RUNTIMES, line_of
from sparkeks.model.stack import Stack
from sparkeks.run.local import local_libraries
from sparkeks.run.upload import as_named, local_code
from sparkeks.spec import dependencies, requirements
from sparkeks.spec.dependencies import Dependency
from sparkeks.spec.images import artifacts_in
from sparkeks.spec.job import Job, Tree, branch, dig
from sparkeks.spec.view import ENGINE_ANNOTATION, FIELDS, OWN_CONNECTORS_ANNOTATION
from sparkeks.toolchain import java

# Stands for the team's data folder, so that one local job can read what another wrote.
DATA_FOLDER = "local-data"
_AS_IN_A_POD = {"TZ": "UTC"}
_FLAGS = {"pyFiles": "--py-files", "files": "--files", "archives": "--archives", "jars": "--jars"}
_CLUSTER_ONLY = re.compile(
    r"spark\.(master$|submit\.deployMode|kubernetes\.|dynamicAllocation\.|decommission\.|storage\.decommission\."
    r"|executor\.|(task|driver)\.resource\.)"
)


@dataclass(frozen=True)
class LocalRun:
    command: list[str]
    env: dict[str, str]


@dataclass(frozen=True)
class Machine:
    """What this machine has in place of the image's connectors, and of the team's database."""

    libraries: Path | None = None
    catalog: LocalCatalog | None = None
    packages: Path | None = None  # the job's own, for Python
    engine: str = ""  # the stack's


def spark_home() -> Path:
    """Return the folder of this Python's PySpark, or else of the one that `machine_for` installs in the cache."""
    found = importlib.util.find_spec("pyspark")
    return Path(found.origin).parent if found and found.origin else local_libraries.SPARK.folder / "pyspark"


def installed_version() -> str:
    if spark_home().parent == local_libraries.SPARK.folder:
        return LATEST_RUNTIME.spark
    (core,) = (spark_home() / "jars").glob("spark-core_*.jar")
    return core.stem.partition("_")[2].partition("-")[2]


def _named_engine(job: Job) -> str:
    return str(dig(job.manifest, "metadata", "annotations", ENGINE_ANNOTATION) or "").strip().lower()


def machine_for(job: Job, stack: Stack | None, say: Callable[[str], None]) -> Machine:
    """Without a stack, the job runs as it would on the shipped ones. It may need no connector, so it runs anyway."""
    have, asked = installed_version(), str(job.spec.get("sparkVersion") or "")
    wanted = asked or (stack.cpu_runtime if stack else LATEST_RUNTIME).spark
    if line_of(wanted) != line_of(have):
        exact = RUNTIMES[line_of(wanted)].spark if line_of(wanted) in RUNTIMES else wanted
        say(f"note: this runs on the installed PySpark {have}, but the cluster would use Spark {wanted}")
        say(f"  fix: run `pip install pyspark=={exact}`")
    packages = local_libraries.python_packages(job, say) if requirements.sources(job) else None
    if spark_home().parent == local_libraries.SPARK.folder:
        local_libraries.SPARK.install(say)
    try:
        java.JDK.install(say)
        if line_of(have) not in RUNTIMES:
            raise UserError(
                f"they are not available for Spark {have}", f"run `pip install pyspark=={LATEST_RUNTIME.spark}`"
            )
        libraries = local_libraries.installed(RUNTIMES[line_of(have)], spark_home() / "jars", say)
    except UserError as error:
        if (named := ENGINES.get(_named_engine(job))) and not named.on_gpus:
            raise
        say(f"warning: the job runs without Iceberg, Delta and the other connectors: {error.findings[0].message}")
        say(f"  fix: {error.findings[0].fix}")
        return Machine(packages=packages)
    engine = stack.settings.jobs.engine if stack else ""
    return Machine(libraries, _catalog(stack), packages, engine if engine in RUNTIMES[line_of(have)].engines else "")


def _catalog(stack: Stack | None) -> LocalCatalog | None:
    if stack and not stack.settings.catalog.glue:
        return None
    data = Path.cwd() / DATA_FOLDER
    adopt_tables(data)
    teams = stack.teams if stack else ()
    return LocalCatalog(data, tuple(name for team in teams for name in team.own_databases))


def _on_this_machine(file: Dependency) -> Dependency:
    if file.scheme == "local":
        if file.path_in_image not in image.files():
            raise UserError(f"{file} is in the job's image, not on this machine", "name a local file instead")
        return replace(file, path=image.files()[file.path_in_image])
    if file.path and not file.path.exists():
        raise UserError(f"{file.path} does not exist", code="missing-file")
    return file


def _location(file: Dependency, scratch: Path, code: Sequence[Path] = ()) -> str:
    """As a URI, since spark-submit parses a path as one."""
    file = _on_this_machine(file)
    address = as_named(file, scratch, code).as_uri() if file.path else file.address
    return f"{address}#{file.alias}" if file.alias and file.kind == "archives" else address


def _filled(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = text.replace("${sparkeks.data}", str(Path.cwd() / DATA_FOLDER))
    text = text.replace("${sparkeks.database}", names.LOCAL_DATABASE)
    for name, moment in moments(datetime.now(UTC)).items():
        text = text.replace(f"${{sparkeks.{name}}}", moment)
    if left := re.search(r"\$\{\s*sparkeks\.[^}]*\}?", text):
        fix = "give a literal value; only the placeholders data, database, date and time work with --local"
        raise UserError(f"{left[0]} has no value on this machine", fix, code="placeholder")
    return text


def _settings(spec: Mapping[str, Any]) -> dict[str, str]:
    conf = {f"spark.hadoop.{key}": value for key, value in spec.get("hadoopConf", {}).items()}
    conf |= {key: value for key, value in spec.get("sparkConf", {}).items() if not _CLUSTER_ONLY.match(key)}
    driver = {key: dig(spec, *FIELDS[key]) for key in ("spark.driver.memory", "spark.driver.extraJavaOptions")}
    conf |= {key: re.sub(r"^(\d+[GM])i$", r"\1", str(value)) for key, value in driver.items() if value}
    # A rendered job names classes that only the image has.
    ours = tuple(f"{key}." for key, value in conf.items() if value in names.CLASSES)
    conf = {key: value for key, value in conf.items() if not f"{key}.".startswith(ours)}
    engines = [engine.plugin for engine in ENGINES.values() if engine.on_gpus]
    plugins = [name for name in conf.pop("spark.plugins", "").split(",") if name.strip() not in ("", *engines)]
    if plugins:
        conf["spark.plugins"] = ",".join(plugins)
    return {key: _filled(value) for key, value in conf.items()}


def _add_connectors(spec: Tree, machine: Machine, libraries: Path, own: Collection[str]) -> list[Path]:
    """Completes the spec, and returns the folders for the class path. `own` names connectors that the job brings."""
    for feature in FEATURES:
        feature.complete_local(spec["sparkConf"], machine.catalog)
    artifacts, folders = artifacts_in(spec), libraries / image.CONNECTORS_FOLDER
    replaced = {each.name for each in CONNECTORS if each.name in own or any(map(each.owns, artifacts))}
    ours = [
        (folders / each.name / each.our_jar).as_uri() for each in CONNECTORS if each.name in replaced and each.our_jar
    ]
    branch(spec, "deps").setdefault("jars", []).extend(ours)
    engines = (name for name, each in ENGINES.items() if each.plugin in spec["sparkConf"].get("spark.plugins", ""))
    return [
        libraries,
        *(folders / each.name for each in CONNECTORS if each.name not in replaced),
        *(folders / name for name in engines),
    ]


@contextmanager
def local_run(job: Job, machine: Machine, conf: Mapping[str, str] = {}) -> Iterator[LocalRun]:
    """The spark-submit for a job, with `conf` on top. Valid until the block ends."""
    spec, directory = local_spec(job), job.directory
    if not (main := dependencies.main_file(spec, directory)):
        raise UserError("the job has no mainApplicationFile")
    if engine := ENGINES.get(_named_engine(job) or machine.engine):
        extend(branch(spec, "sparkConf"), "spark.plugins", engine.plugin)
    spec["sparkConf"] = _settings(spec)
    class_path, python_path = [], [machine.packages, image.HELPER_SOURCE]
    if machine.libraries:
        own = re.findall(r"[^\s,]+", str(dig(job.manifest, "metadata", "annotations", OWN_CONNECTORS_ANNOTATION) or ""))
        class_path = [folder / "*" for folder in _add_connectors(spec, machine, machine.libraries, own)]
        python_path.append(machine.libraries / local_libraries.PYTHON_FOLDER)
    with TemporaryDirectory(prefix="sparkeks-") as scratch:
        script = _location(main, Path(scratch))
        packages = [entry.value for entry in dependencies.entries(spec, "packages")]
        flags = {"--class": spec.get("mainClass"), "--packages": ",".join(packages)}
        for kind, flag in (("repositories", "--repositories"), ("excludePackages", "--exclude-packages")):
            flags[flag] = ",".join(dig(spec, "deps", kind) or ())
        code = local_code(spec, directory)
        for kind, flag in _FLAGS.items():
            files = dependencies.files(spec, directory, kind)
            flags[flag] = ",".join(_location(file, Path(scratch), code) for file in files)
        for kind in dependencies.KINDS:
            dependencies.remove(spec, kind)
        settings = [
            part for key, value in (spec["sparkConf"] | dict(conf)).items() for part in ("--conf", f"{key}={value}")
        ]
        given = [part for flag, value in flags.items() if value for part in (flag, value)]
        arguments = [_filled(argument) for argument in spec.get("arguments", ())]

        home = spark_home()
        # On Windows it ends in .cmd.
        submit = shutil.which("spark-submit", path=home / "bin") or "spark-submit"
        env = {e["name"]: _filled(e["value"]) for e in spec.get("driver", {}).get("env", ()) if "value" in e}
        defaults = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
        paths = {
            "PYTHONPATH": _joined(*python_path, env.get("PYTHONPATH"), os.environ.get("PYTHONPATH")),
            image.CLASS_PATH_VARIABLE: _joined(os.environ.get(image.CLASS_PATH_VARIABLE), *class_path),
        }
        # PySpark sets that in a process that has connected to a session.
        inherited = {name: text for name, text in os.environ.items() if name != "SPARK_CONNECT_MODE_ENABLED"}
        # Where conda-forge cannot be reached, spark-submit looks for a Java of the user's.
        jdk = java.variables() if java.JDK.installed() else {}
        yield LocalRun(
            [submit, "--master", "local[*]", *given, *settings, script, *arguments],
            defaults | inherited | jdk | _AS_IN_A_POD | env | paths | {"SPARK_HOME": str(home)},
        )


def _joined(*paths: Path | str | None) -> str:
    return os.pathsep.join(str(path) for path in paths if path)


def local_spec(job: Job) -> Tree:
    manifest, findings = conform(job)
    if has_errors(findings):
        raise InputError(findings)
    return dict(dig(manifest, *job.spec_keys))


def run_locally(job: Job, stack: Stack | None, say: Callable[[str], None]) -> bool:
    """Whether the job succeeded. Its output goes where ours does."""
    # The job's own errors come before any download.
    with local_run(job, Machine()):
        machine = machine_for(job, stack, say)
    with local_run(job, machine) as run:
        return subprocess.run(run.command, env=run.env).returncode == 0
