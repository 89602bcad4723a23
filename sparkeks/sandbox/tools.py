"""The programs that the sandbox runs, installed from package registries into a cache outside the project."""

import os
import shutil
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock

from sparkeks import features
from sparkeks.base.cache import cache_folder, digest
from sparkeks.image import context, maven
from sparkeks.model import image, image_python
from sparkeks.model.image_python import requirements
from sparkeks.model.runtime import LATEST_RUNTIME, PYTHON, RUNTIMES, Jar, Runtime
from sparkeks.sandbox.process import call

HERE = Path(__file__).parent

KUBERNETES = "1.34.3"
PULUMI = "3.125.0"
PULUMI_KUBERNETES = "4.25.0"
TERRAFORM_AWS = "6.46.0"
CONDA = (
    "cni-plugins=1.3.0",
    "coredns=1.8.4",
    "etcd=3.4.16",
    f"kubernetes-client={KUBERNETES}",
    "kubernetes-helm=4.2.0",
    f"kubernetes-node={KUBERNETES}",
    f"kubernetes-server={KUBERNETES}",
    f"pulumi-core={PULUMI}",
    f"pulumi-sdk-python={PULUMI}",
    f"terraform-provider-aws={TERRAFORM_AWS}",
)
DEBIAN = ("busybox-static", "containerd", "runc", "tini")
GO_PROGRAMS = {
    "pulumi-kubernetes": ".",
    "spark-operator": "github.com/kubeflow/spark-operator/v2/cmd/operator",
    "yunikorn": "github.com/apache/yunikorn-k8shim/pkg/cmd/shim",
}
# The default runtime of the shipped stacks.
DEFAULT_RUNTIMES = (LATEST_RUNTIME.line,)
GPU_PACKAGES = "gpu-packages"
PROGRESS_EVERY_S = 60


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # The program that installs it.
    needs: str
    # Whatever decides the result. A change gives the tool a new folder, and running sandboxes keep the old one.
    recipe: str
    build: Callable[[Path], object]

    @property
    def folder(self) -> Path:
        return cache_folder() / "tools" / f"{self.name}-{digest(self.recipe)}"

    def installed(self) -> bool:
        return (self.folder / ".installed").exists()

    def install(self, say: Callable[[str], None]) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if self.installed():
                return
            say(f"Installing {self.description}")
            started = time.monotonic()
            shutil.rmtree(self.folder, ignore_errors=True)
            self.build(self.folder)
            (self.folder / ".installed").touch()
            say(f"  {self.name}: done in {time.monotonic() - started:.0f} s")


def conda(arguments: list[str], folder: Path) -> None:
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    call(["micromamba", "create", *options, "--prefix", folder, *arguments])


def unpack_debian(packages: tuple[str, ...], folder: Path) -> None:
    """Unpack the packages. With package lists of its own, apt changes nothing on the host."""
    with tempfile.TemporaryDirectory() as scratch:
        apt = ["apt-get", "-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
        Path(scratch, "lists/partial").mkdir(parents=True)
        # Where one of several sources is unreachable, the others may still have the packages.
        try:
            call([*apt, "update"])
        finally:
            call([*apt, "download", *packages], cwd=Path(scratch))
        for package in Path(scratch).glob("*.deb"):
            call(["dpkg-deb", "--extract", package, folder])


def _pip(python: Path, *arguments: str) -> None:
    call([python, "-m", "pip", "install", "--quiet", *arguments])


def _venv(name: str, description: str, recipe: str, *arguments: str) -> Tool:
    def build(folder: Path) -> None:
        call([sys.executable, "-m", "venv", folder])
        _pip(Path(sysconfig.get_path("scripts", "venv", {"base": folder}), "python"), *arguments)

    return Tool(name, description, sys.executable, str([sys.base_prefix, sys.version, recipe]), build)


def pyspark() -> Tool:
    """For this Python, on a machine that cannot run the sandbox."""
    package = f"pyspark=={LATEST_RUNTIME.spark}"
    return _venv("pyspark", f"Spark {LATEST_RUNTIME.spark}", package, package)


def _go(name: str, folder: Path) -> None:
    # Without debugging information the build takes much less time and memory.
    flags = ["-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false", "-ldflags=-s -w"]
    env = {**os.environ, "CGO_ENABLED": "0", "GOWORK": "off"}
    call(["go", "build", *flags, "-o", folder / name, GO_PROGRAMS[name]], cwd=HERE / "go" / name, env=env)


def _jars_tool(name: str, description: str, jars: list[Jar]) -> Tool:
    return Tool(name, description, "mvn", maven.pom(jars), partial(maven.fetch, jars))


def _spark(runtime: Runtime) -> Tool:
    """On the image's own version of Python."""
    packages, bindings = [f"pyspark=={runtime.spark}", *requirements(runtime)], features.bindings(runtime)

    def build(folder: Path) -> None:
        conda([f"python={PYTHON}", "pip"], folder)
        _pip(folder / "bin/python", *packages)
        _pip(folder / "bin/python", "--no-deps", *bindings)

    description = f"Spark {runtime.spark} and its image's Python packages"
    return Tool(f"spark-{runtime.line}", description, "micromamba", str([PYTHON, packages, bindings]), build)


def image_parts(runtime: Runtime) -> list[Tool]:
    """Spark, the jars that the CPU image adds, its own classes, and its class-data archive."""
    base, line = _spark(runtime), runtime.line
    home = base.folder / f"lib/python{PYTHON}/site-packages/pyspark"
    jars = _jars_tool(f"jars-{line}", f"the jars for Spark {line}", context.jars(runtime, "cpu"))
    recipe = str([base.recipe, jars.recipe, context.java_sources()])
    compile_classes = partial(context.compile_classes, home / "jars", jars.folder)
    classes = Tool(f"classes-{line}", f"our classes for Spark {line}", "javac", recipe, compile_classes)

    def make_archive(folder: Path) -> None:
        listed = [jar for each in (home / "jars", jars.folder, classes.folder) for jar in each.glob("*.jar")]
        script, env = image.LAYOUT_SOURCE / "archive.py", {"PATH": os.environ["PATH"], "SPARK_HOME": str(home)}
        call([base.folder / "bin/python", script, folder, *listed, "--", "java"], env=env)

    sources = [context.layout_sources()[f"layout/{name}.py"] for name in ("archive", "training")]
    archive = Tool(
        f"archive-{line}", f"the class archive of Spark {line}", "java", str([recipe, sources]), make_archive
    )
    return [base, jars, classes, archive]


def _gpu_packages(packages: Sequence[str], runtime: Runtime) -> Tool:
    """As the Dockerfile installs them."""
    python, pins = _spark(runtime).folder / "bin/python", image_python.REQUIREMENTS

    def build(folder: Path) -> None:
        options = ["--no-cache", "--python", str(python), "--constraint", str(pins), "--target", str(folder)]
        call([sys.executable, "-m", "uv", "pip", "install", "--quiet", *options, "--", *packages])

    return Tool(GPU_PACKAGES, ", ".join(packages), sys.executable, str([sorted(packages), pins.read_text()]), build)


def required(
    *, runtimes: Sequence[str] = DEFAULT_RUNTIMES, rapids: bool = False, gpu_packages: Sequence[str] = ()
) -> list[Tool]:
    emulator = HERE / "requirements.txt"
    programs = partial(conda, ["--no-deps", *CONDA])
    tools = [
        Tool("conda", "Kubernetes, Pulumi and the Terraform AWS provider", "micromamba", str(CONDA), programs),
        Tool("debian", "containerd", "apt-get", str(DEBIAN), partial(unpack_debian, DEBIAN)),
        _venv("emulator", "moto and the AWS CLI", emulator.read_text(), "--requirement", str(emulator)),
        *(tool for line in runtimes for tool in image_parts(RUNTIMES[line])),
    ]
    if rapids:
        # One jar serves every Spark 4.
        tools.append(_jars_tool("rapids", "the RAPIDS plugin", context.jars(LATEST_RUNTIME, "gpu")))
    if gpu_packages:
        tools.append(_gpu_packages(gpu_packages, RUNTIMES[runtimes[0]]))
    for name in GO_PROGRAMS:
        recipe = "".join(path.read_text() for path in sorted((HERE / "go" / name).iterdir()))
        tools.append(Tool(name, f"{name} from source, which takes minutes", "go", recipe, partial(_go, name)))
    return tools


def install(tools: list[Tool], say: Callable[[str], None]) -> None:
    """Downloads go on while Go compiles. Each Go build has the cores, and what the one before it cached."""
    with ThreadPoolExecutor(1) as builds, ThreadPoolExecutor(1) as downloads:
        work = {(builds if tool.needs == "go" else downloads).submit(tool.install, say): tool for tool in tools}
        while wait(work, PROGRESS_EVERY_S).not_done:
            say(f"  still installing {' and '.join(tool.name for future, tool in work.items() if future.running())}")
    for future in work:
        future.result()


def missing_installers(tools: list[Tool]) -> list[str]:
    return sorted({tool.needs for tool in tools if not tool.installed() and not shutil.which(tool.needs)})
