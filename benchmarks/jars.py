"""The weight of the jars in the CPU image.

    python -m benchmarks.jars

Spark's own are those of the installed PySpark, which stands for the official image.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from sparkeks.image import context, maven
from sparkeks.image.layout.trim import trim
from sparkeks.model.runtime import LATEST_RUNTIME
from sparkeks.run.local.local_spark import spark_home


def megabytes(folder: Path) -> float:
    return sum(jar.stat().st_size for jar in folder.rglob("*.jar")) / 1e6


def main() -> None:
    with TemporaryDirectory() as scratch:
        maven.fetch(context.jars(LATEST_RUNTIME, "cpu"), Path(scratch))
        trim(Path(scratch), "amd64")
        spark, added = megabytes(spark_home() / "jars"), megabytes(Path(scratch))
    print(f"Spark {LATEST_RUNTIME.spark}: {spark:.0f} MB of its own and {added:.0f} MB added, {spark + added:.0f} MB")


if __name__ == "__main__":
    main()
