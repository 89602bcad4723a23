"""The plugin's jar, and the Spark releases that it runs on."""

from sparkeks.model.runtime import Jar, Runtime, version_numbers

VERSION = "26.08.1"
# Each release holds one shim for each Spark patch release, and refuses to start on any other.
# Source: the shim folders in the Scala 2.13 jar of 26.08.
_PATCHES = {"3.5": range(10), "4.0": range(5), "4.1": (1, 2, 3), "4.2": (0,)}
SHIMS = {f"{line}.{patch}" for line, patches in _PATCHES.items() for patch in patches}
# The last release that ends at Spark 4.0.2.
_OLD, _OLD_LAST_SPARK_4_0 = (26, 6), (4, 0, 2)
# By its download page, this one runs on the same Spark releases as 26.08.
_NEXT = (26, 10)
# 26.08 probes Iceberg's version even for a query that does not use it, and knows none from this one on.
FAILS_FROM_ICEBERG = (1, 12)


def jar(runtime: Runtime) -> Jar:
    """Return the plugin's jar. Without a classifier it is for x86-64 and CUDA 12, which it links statically."""
    name = f"rapids-4-spark_{runtime.scala}"
    return Jar("com.nvidia", name, VERSION, arm64_classifier="cuda12-arm64")


def supports(release: str, spark: str) -> bool | None:
    """Return whether that release runs on that exact Spark version, or None if that is not known."""
    if version_numbers(spark) < (3, 5):
        return None  # the Scala 2.13 jar starts there
    number, latest = version_numbers(release)[:2], spark in SHIMS
    if number in ((26, 8), _NEXT):
        return latest
    if number <= _OLD and _OLD_LAST_SPARK_4_0 < version_numbers(spark) < (4, 1):
        return False
    return False if number < _NEXT and not latest else None
