"""The image's connectors and a job's Python packages on this machine. They are fetched once."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from sparkeks import features
from sparkeks.base.cache import cache_folder, digest
from sparkeks.base.findings import UserError
from sparkeks.image import maven
from sparkeks.image.context import java_sources
from sparkeks.model import image
from sparkeks.model.runtime import Runtime
from sparkeks.run.packages.wheels import Request
from sparkeks.spec import requirements
from sparkeks.spec.job import Job

PYTHON_FOLDER = "python"


def installed(runtime: Runtime, spark_jars: Path, say: Callable[[str], None]) -> Path:
    """A folder laid out as the image's jars are, with the connectors' Python packages in `PYTHON_FOLDER`."""
    jars, bindings = features.jars(runtime, "cpu"), features.bindings(runtime)
    recipe = str([jars, bindings, java_sources()])
    folder = cache_folder() / "connectors" / f"{runtime.line}-{digest(recipe)}"

    def make(made: Path) -> None:
        if missing := [name for name in ("mvn", "javac") if not shutil.which(name)]:
            raise UserError(f"there is no {' and no '.join(missing)} on PATH", "install Maven and a JDK")
        say(f"Fetching the connectors for Spark {runtime.line} (only the first time) to {folder}")
        maven.fetch(jars, made)
        _compile("spark", made, [spark_jars], made.parent)
        for each in (made / image.CONNECTORS_FOLDER).iterdir():
            if (image.JAVA_SOURCE / each.name).is_dir():
                _compile(each.name, each, [spark_jars, made], made.parent)
        install = ["-m", "uv", "pip", "install", "--no-deps", "--python", sys.executable]
        _run([sys.executable, *install, "--target", str(made / PYTHON_FOLDER), *bindings])

    return _once(folder, make)


def python_packages(job: Job, say: Callable[[str], None]) -> Path:
    """A folder with the job's own, for this machine's Python."""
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
    _run(["javac", "--release", "17", "-proc:none", "-cp", class_path, "-d", str(classes), *sources])
    Path(shutil.make_archive(str(classes), "zip", classes)).replace(folder / f"sparkeks-{name}.jar")


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UserError(done.stderr.strip(), "check your network settings, and that the JDK is 17 or later")
