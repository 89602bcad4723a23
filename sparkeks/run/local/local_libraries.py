"""The image's connectors and a job's Python packages on this machine. They are fetched once."""

import os
import shutil
import sysconfig
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from sparkeks import features
from sparkeks.base.cache import cache_folder, digest
from sparkeks.base.commands import call
from sparkeks.base.findings import UserError
from sparkeks.image import maven
from sparkeks.image.context import java_sources
from sparkeks.model import image
from sparkeks.model.runtime import LATEST_RUNTIME, Runtime
from sparkeks.run.packages.wheels import Request
from sparkeks.spec import requirements
from sparkeks.spec.job import Job
from sparkeks.toolchain import java, python
from sparkeks.toolchain.tool import Tool

PYTHON_FOLDER = "python"
_PYSPARK = f"pyspark=={LATEST_RUNTIME.spark}"
# For a Python that has no PySpark of its own.
SPARK = Tool("pyspark", f"Spark {LATEST_RUNTIME.spark}", _PYSPARK, lambda folder: python.install(folder, _PYSPARK))


def installed(runtime: Runtime, spark_jars: Path, say: Callable[[str], None]) -> Path:
    """Return a folder laid out as the image's jars are, with the connectors' Python packages in `PYTHON_FOLDER`."""
    jars, bindings = features.jars(runtime, "cpu"), features.bindings(runtime)
    recipe = str([jars, bindings, java_sources()])
    folder = cache_folder() / "connectors" / f"{runtime.line}-{digest(recipe)}"

    def make(made: Path) -> None:
        say(f"Fetching the connectors for Spark {runtime.line} (only the first time) to {folder}")
        maven.fetch(jars, made)
        _compile("spark", made, [spark_jars], made.parent)
        for each in (made / image.CONNECTORS_FOLDER).iterdir():
            if (image.JAVA_SOURCE / each.name).is_dir():
                _compile(each.name, each, [spark_jars, made], made.parent)
        python.install(made / PYTHON_FOLDER, "--no-deps", *bindings)

    return _once(folder, make)


def python_packages(job: Job, say: Callable[[str], None]) -> Path:
    """Return a folder with the job's own Python packages, installed for this machine's Python."""
    for file in requirements.sources(job):
        if not file.path or not file.path.is_file():
            raise UserError(f"there is no file {file} on this machine", "check the path", code="requirements")
    request = Request.of(job, sysconfig.get_python_version())

    def make(made: Path) -> None:
        say(f"Installing the job's Python packages (only the first time) to {folder}")
        request.install(request.resolve(made.parent), made, None)

    return _once(folder := cache_folder() / "packages" / request.digest(), make)


def _once(folder: Path, make: Callable[[Path], None]) -> Path:
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Moved into place when whole, so that an interrupted download is not taken for the result.
    with FileLock(f"{folder}.lock"), TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.exists():
            make(made := Path(scratch, "made"))
            made.replace(folder)
    return folder


def _compile(name: str, folder: Path, other_jars: list[Path], scratch: Path) -> None:
    """Compile one jar into the folder, as `compile.sh` does for the image. This machine may have no bash."""
    source, classes = image.JAVA_SOURCE / name, scratch / name
    class_path = os.pathsep.join(str(each / "*") for each in (*other_jars, folder))
    shutil.copytree(source, classes, ignore=shutil.ignore_patterns("*.java"))
    sources = map(str, source.rglob("*.java"))
    call([java.home() / "bin/javac", "--release", "17", "-proc:none", "-cp", class_path, "-d", str(classes), *sources])
    Path(shutil.make_archive(str(classes), "zip", classes)).replace(folder / f"sparkeks-{name}.jar")
