"""Runs in the driver in front of a Python job, and gives the job its dependencies from S3.

Spark on Kubernetes can give no file another name, and imports from no wheel. So this file is the main file, and it does
in the driver what spark-submit would have done, from the `spark.sparkeks.*` settings.

It is uploaded as it stands: it may import only PySpark and the standard library, and must run on Python 3.9.
"""

import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any


def listed(jvm: Any, key: str) -> list[str]:
    return [entry for entry in jvm.System.getProperty(key, "").split(",") if entry]


def extend(jvm: Any, key: str, entries: list[str]) -> None:
    # Every SparkConf that the job creates starts from the JVM's system properties.
    if entries:
        jvm.System.setProperty(key, ",".join(listed(jvm, key) + entries))


def download(jvm: Any, uri: str) -> Path:
    """Download the file into a new folder, since two files may share a name until one of them is renamed."""
    spark = jvm.org.apache.spark
    conf = spark.SparkConf()
    hadoop_conf = spark.deploy.SparkHadoopUtil.get().newConfiguration(conf)
    folder = jvm.java.io.File(tempfile.mkdtemp(prefix="sparkeks-"))
    return Path(jvm.java.net.URI(spark.util.DependencyUtils.downloadFile(uri, folder, conf, hadoop_conf)).getPath())


def fetch(jvm: Any, entry: str, folder: Path) -> Path:
    uri, _, alias = entry.partition("#")
    file = download(jvm, uri)
    # A file in the image is not downloaded, and must stay where it is.
    return Path(
        (shutil.copyfile if uri.startswith("local:") else shutil.move)(str(file), str(folder / (alias or file.name)))
    )


def prepare(jvm: Any) -> Path:
    """Fetch the job's files, tell Spark about them, and return its script."""
    code = Path(tempfile.mkdtemp(prefix="sparkeks-"))
    # A script in the image runs where it is, beside its own modules.
    script = download(jvm, jvm.System.getProperty("spark.sparkeks.main"))

    py_files = [fetch(jvm, uri, code) for uri in listed(jvm, "spark.sparkeks.pyFiles")]
    # The folder itself serves plain modules.
    sys.path[:1] = [str(script.parent), str(code), *(str(path) for path in py_files if path.suffix != ".py")]
    extend(jvm, "spark.submit.pyFiles", [str(path) for path in py_files])

    # Spark on Kubernetes leaves files and archives in the driver's working directory, and jobs rely on it.
    files = [fetch(jvm, uri, Path.cwd()) for uri in listed(jvm, "spark.sparkeks.files")]
    extend(jvm, "spark.files", list({path.name: path.as_uri() for path in py_files + files}.values()))

    for entry in listed(jvm, "spark.sparkeks.archives"):
        uri, mark, alias = entry.partition("#")
        archive = download(jvm, uri)
        jvm.org.apache.spark.util.Utils.unpack(jvm.java.io.File(str(archive)), jvm.java.io.File(alias or archive.name))
        extend(jvm, "spark.archives", [archive.as_uri() + mark + alias])
    return script


if __name__ == "__main__":
    from pyspark import SparkContext

    # Connects to the driver's JVM without creating a context, which is the job's to configure.
    SparkContext._ensure_initialized()
    runpy.run_path(str(prepare(SparkContext._jvm)), run_name="__main__")
