"""What can be known of an image from its name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from sparkeks.model.platform import BuiltImage, Images
from sparkeks.model.runtime import Runtime, is_stock_image, line_of, spark_in_name
from sparkeks.spec import dependencies
from sparkeks.spec.job import Keys
from sparkeks.spec.view import HADOOP_ANNOTATION, PYTHON_ANNOTATION, ROLES, JobView, Role, Setting

_CLASS_PATHS = [("sparkConf", f"spark.{role}.extraClassPath") for role in ROLES]
# An image with any other tag was built by someone else, and may hold anything.
_STOCK_TAG_WORD = re.compile(r"|v?[0-9.]+|latest|preview\d?|scala[0-9.]*|java\d+|python3|r|ubuntu")
_ARCHITECTURES = {"amd64": r"amd64|x86[-_]64", "arm64": r"arm64|aarch64"}


@dataclass(frozen=True, kw_only=True)
class Image:
    keys: Keys
    reference: str
    target: Literal["cpu", "gpu"] | None = None  # where it is one of the stack's
    stock: bool = False  # Apache's own, which holds nothing but Spark
    architectures: tuple[str, ...] | None = None
    spark_version: str | None = None
    built: BuiltImage | None = None

    @property
    def ours(self) -> bool:
        """Whether the stack built this image."""
        return self.built is not None

    @property
    def known(self) -> bool:
        """Whether sparkeks knows which jars this image has."""
        return self.ours or self.stock

    @property
    def connectors(self) -> Mapping[str, str]:
        """The version of each connector that the image is known to have."""
        return self.built.connectors if self.built else {}


def image_of(job: JobView, role: Role) -> Image:
    keys: Keys = (role, "image") if job.get(role, "image") else ("image",)
    return _describe(keys, job.get(*keys) or "", job.platform.images)


def _describe(keys: Keys, reference: str, stack: Images) -> Image:
    image = partial(Image, keys=keys, reference=reference)
    architectures = {"cpu": stack.cpu_architectures, "gpu": stack.gpu_architectures}
    for each in stack.built:
        if reference == each.reference:
            image = partial(image, built=each, spark_version=each.spark_version)
            return image(target=each.target, architectures=architectures[each.target])
    tag = reference.partition("@")[0].rpartition("/")[2].partition(":")[2]
    stock = is_stock_image(reference) and all(map(_STOCK_TAG_WORD.fullmatch, tag.split("-")))
    image = partial(image, stock=stock, spark_version=spark_in_name(reference))
    if reference == stack.cpu:
        return image(target="cpu", architectures=architectures["cpu"], spark_version=stack.own_spark_version)
    if reference == stack.gpu:
        return image(target="gpu", architectures=architectures["gpu"])
    for each in stack.built:
        # Schedules and rendered jobs go on naming an earlier build of the stack's, whose contents are unknown.
        if reference.startswith(each.reference.rpartition(":")[0] + ":") and each.target in tag.split("-"):
            return image(architectures=architectures[each.target])
    named = tuple(arch for arch, words in _ARCHITECTURES.items() if re.search(words, reference, re.IGNORECASE))
    return image(architectures=named or (tuple(_ARCHITECTURES) if stock else None))


def stack_images(stack: Images, target: Literal["cpu", "gpu"]) -> list[Image]:
    """Return the images that a job can choose among by its Spark version, starting with the default."""
    default = stack.gpu if target == "gpu" else stack.cpu
    references = dict.fromkeys([default, *(each.reference for each in stack.built if each.target == target)])
    return [_describe(("image",), reference, stack) for reference in references if reference]


def choose_image(stack: Images, target: Literal["cpu", "gpu"], version: str) -> Image | None:
    """Return the stack's image for that line of Spark, or else its default one."""
    offered = stack_images(stack, target)
    fitting = (each for each in offered if line_of(each.spark_version or stack.spark_version) == line_of(version))
    return next(fitting, offered[0] if offered else None)


def runtime_of(job: JobView) -> Runtime:
    """Return the Spark that will run. A known image overrules `sparkVersion`, and another may have its own Hadoop."""
    used = image_of(job, "driver")
    if used.known:
        runtime = Runtime.of_spark(used.spark_version or job.spec["sparkVersion"])
        # Spark 3 is released for two Scala versions, and an image has 2.12 unless its name says otherwise.
        return replace(runtime, scala=runtime.scala or ("2.13" if "scala2.13" in used.reference else "2.12"))
    return Runtime.of_spark(job.spec["sparkVersion"], job.annotation(HADOOP_ANNOTATION))


def python_of(job: JobView) -> str | None:
    """Return the version of Python in the driver's image, where that is known."""
    built = image_of(job, "driver").built
    return job.annotation(PYTHON_ANNOTATION) or (built.python if built else None)


def fetching_image(job: JobView, role: Role) -> str | None:
    """Return an image that can fetch the job's Python packages. Prefer the pod's own, which is pulled anyway."""
    built = image_of(job, role).built or next(iter(job.platform.images.built), None)
    return built.reference if built else None


def has_our_classes(job: JobView) -> bool:
    """Return whether both roles' images hold the classes of `image/java/`, as only those that the stack builds do."""
    return all(image_of(job, role).ours for role in ROLES)


def artifacts(job: JobView) -> dict[str, Setting]:
    """Return the version of each Maven artifact that the job adds, as a package or as a jar."""
    found = {}
    for package in dependencies.entries(job.spec, "packages"):
        if len(coordinates := package.value.split(":")) >= 3:
            found[coordinates[1]] = Setting(package.keys, coordinates[2])
    for jars in (*dependencies.entries(job.spec, "jars"), *job.given_at(*_CLASS_PATHS)):
        for file in re.split(r"[/:]", jars.value):
            if jar := re.fullmatch(r"(.{1,100}?)-(\d+\.\d+\.\d+).*\.jar", file):
                found[jar[1]] = Setting(jars.keys, jar[2])
    return found
