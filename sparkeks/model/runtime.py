"""A Spark release with the Scala and Hadoop that go with it. Each feature pins the versions of its own libraries."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sparkeks.base.rules import Checks
from sparkeks.model import pins

# The Hadoop client in each line of Spark, from the jars of its binary releases.
_HADOOP_OF_SPARK = {"3.3": "3.3.2", "3.4": "3.3.4", "3.5": "3.3.4", "4.0": "3.4.1", "4.1": "3.4.2"}
# The Python of the official Spark images, which are based on Ubuntu 22.04.
PYTHON = "3.10"
_STOCK_IMAGE = re.compile(r"((docker\.io/)?(library/|apache/)?|public\.ecr\.aws/docker/library/)spark(-py|-r)?")


def version_numbers(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"[0-9]{1,9}", text)[:3])


def line_of(version: str) -> str:
    """Return `4.0` for `4.0.4`."""
    return ".".join(map(str, version_numbers(version)[:2]))


@dataclass(frozen=True)
class Jar:
    """A Maven artifact, taken without its dependencies: Spark brings those, and a second copy would clash."""

    group: str
    artifact: str
    version: str
    classifier: str = ""
    arm64_classifier: str | None = None  # where Graviton needs another build
    unpack: str = ""  # take only the files that match this pattern, and leave the jar off the class path
    connector: str = ""  # the connector in whose folder it lies; without one, it lies among Spark's own jars

    def classifier_on(self, architecture: str) -> str:
        return self.arm64_classifier if architecture == "arm64" and self.arm64_classifier else self.classifier

    def file_name(self, architecture: str) -> str:
        return "-".join(filter(None, (self.artifact, self.version, self.classifier_on(architecture)))) + ".jar"


# `connectors` and `engines` have a folder each in the image. `libraries` are all jars, by artifact without its Scala.
Kind = Literal["connectors", "engines", "libraries"]
# The features, which import this module, say through this decorator what they add to a runtime.
adds_to_runtimes = Checks[["Runtime", Kind], Mapping[str, str]]("sparkeks.features")


@dataclass(frozen=True)
class Runtime:
    """`scala` and `hadoop` are None where the Spark version does not tell them."""

    spark: str
    scala: str | None = None
    hadoop: str | None = None
    # The rest is only for a runtime that a stack can build.
    has_gpu_image: bool = False
    python_packages: tuple[str, ...] = ()  # in place of the same packages in `image/requirements.txt`

    @classmethod
    def of_spark(cls, version: str, hadoop: str | None = None) -> "Runtime":
        """Return the runtime of any image of that Spark. Spark 3 is released for two Scala versions."""
        scala = "2.13" if version_numbers(version) >= (4,) else None
        return cls(version, scala, hadoop or _HADOOP_OF_SPARK.get(line_of(version)))

    @property
    def line(self) -> str:
        return line_of(self.spark)

    @property
    def sdk_generation(self) -> int:
        """The major version of the AWS SDK for Java. Hadoop moved to 2 in 3.4, which Spark carries from 4.0."""
        newer = version_numbers(self.hadoop) >= (3, 4) if self.hadoop else version_numbers(self.spark) >= (4,)
        return 2 if newer else 1

    @property
    def connectors(self) -> dict[str, str]:
        """The version of each library that a job may replace, in the order of the class path."""
        return self._versions("connectors")

    @property
    def engines(self) -> dict[str, str]:
        """The version of each engine in the CPU image. It is on the class path only of the jobs that use it."""
        return self._versions("engines")

    @property
    def libraries(self) -> dict[str, str]:
        return self._versions("libraries")

    def _versions(self, kind: Kind) -> dict[str, str]:
        return {name: version for added in adds_to_runtimes.found() for name, version in added(self, kind).items()}

    @property
    def base_image(self) -> str:
        return f"{pins.SPARK_REPOSITORY}:{self.spark}-scala{self.scala}-java17-python3-ubuntu"


# The newest comes first. RAPIDS decides the patch releases of Spark 4: it has no shim for 4.1.4.
RUNTIMES = {
    "4.1": Runtime(spark="4.1.3", scala="2.13", hadoop=_HADOOP_OF_SPARK["4.1"], has_gpu_image=True),
    "4.0": Runtime(spark="4.0.4", scala="2.13", hadoop=_HADOOP_OF_SPARK["4.0"], has_gpu_image=True),
    # PySpark 3.5 uses names that NumPy 2 has removed.
    "3.5": Runtime(spark="3.5.7", scala="2.12", hadoop=_HADOOP_OF_SPARK["3.5"], python_packages=("numpy==1.26.4",)),
}
LATEST_RUNTIME = next(iter(RUNTIMES.values()))
# A stack file that names no runtime keeps this one in every release.
RELEASED_RUNTIME = RUNTIMES["4.0"]


class ImageKey(NamedTuple):
    """One of the images that a stack can build."""

    line: str
    target: Literal["cpu", "gpu"]

    @property
    def runtime(self) -> Runtime:
        return RUNTIMES[self.line]


def scala_in_name(artifact: str) -> str | None:
    return found[1] if (found := re.search(r"_(2\.1[0-3])$", artifact)) else None


def spark_line_in_name(artifact: str) -> str | None:
    """Return `3.5` for `iceberg-spark-runtime-3.5_2.12`."""
    return found[1] if (found := re.search(r"spark\D*?([2-9]\.\d)_2\.1[0-3]$", artifact)) else None


def packages_for(runtime: Runtime, packages: Iterable[str]) -> dict[str, str]:
    """Return the Maven packages whose names claim no other Scala or Spark, by artifact."""
    named = {package.split(":")[1]: package for package in packages}
    return {
        artifact: package
        for artifact, package in named.items()
        if scala_in_name(artifact) in (None, runtime.scala) and spark_line_in_name(artifact) in (None, runtime.line)
    }


def connectors(runtime: Runtime, packages: Iterable[str]) -> dict[str, str]:
    """Return the version in each folder of an image's jars. The admin's packages come first, and so win."""
    added = {artifact: package.split(":")[2] for artifact, package in packages_for(runtime, packages).items()}
    return added | {name: version for name, version in runtime.connectors.items() if name not in added}


def is_stock_image(reference: str) -> bool:
    """Return whether this is Apache's own image, which holds nothing but Spark."""
    repository = re.sub(r":[^/:]*$", "", reference.partition("@")[0])
    return bool(_STOCK_IMAGE.fullmatch(repository))


def spark_in_name(reference: str) -> str | None:
    """Return the Spark version that an image's name gives, as in `pyspark:3.5.1` or `etl:1.4-spark3.5.1`."""
    name = reference.partition("@")[0].rpartition("/")[2]
    found = re.search(r"spark(?:-py|-r)?[-_:]?v?([2-9]\.\d+\.\d+)", name, re.IGNORECASE)
    return found[1] if found else None
