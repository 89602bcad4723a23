"""Delta Lake."""

from sparkeks.base import names
from sparkeks.base.findings import Cause
from sparkeks.features.connector import Connector, extend
from sparkeks.features.feature import Feature
from sparkeks.model.runtime import Jar, Runtime, line_of, spark_line_in_name, version_numbers
from sparkeks.spec.draft import Draft

_NAME = "delta"
_VERSIONS = {"4.1": "4.1.0", "4.0": "4.0.1", "3.5": "3.3.3"}
EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
SESSION_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
# The Spark of each release whose artifact does not name one. Source: docs.delta.io/releases, 2026-12.
_SPARK_OF_DELTA = {
    "1.0": "3.1",
    **dict.fromkeys(("1.1", "1.2", "2.0"), "3.2"),
    **dict.fromkeys(("2.1", "2.2", "2.3"), "3.3"),
    "2.4": "3.4",
    **dict.fromkeys(("3.0", "3.1", "3.2", "3.3"), "3.5"),
    "4.0": "4.0",
    "4.1": "4.1",
}


def _jar(runtime: Runtime) -> Jar:
    version = _VERSIONS[runtime.line]
    for_spark = f"_{runtime.line}" if version_numbers(version) >= (4, 1) else ""
    return Jar("io.delta", f"delta-spark{for_spark}_{runtime.scala}", version, connector=_NAME)


CONNECTOR = Connector(
    name=_NAME,
    pattern=r"delta-(spark|core)_.*",
    jar=_jar,
    packages=("io.delta.", "org.apache.spark.sql.delta."),
    built_for=lambda name, version: spark_line_in_name(name) or _SPARK_OF_DELTA.get(line_of(version)),
)


def _enable(conf: dict[str, str]) -> None:
    extend(conf, "spark.sql.extensions", EXTENSION)
    conf.setdefault("spark.sql.catalog.spark_catalog", SESSION_CATALOG)


def _complete(draft: Draft) -> None:
    _enable(draft.conf)
    for key, value in list(draft.conf.items()):
        if ".logStore." in key and value.strip().endswith(".S3SingleDriverLogStore"):
            message = f"{key} is replaced, because that log store loses commits when two jobs write to a table"
            draft.note(draft.where(key), "committer", message, "remove the setting")
            draft.remove(draft.where(key))
    # Delta refuses two ways of choosing a log store.
    if not any(".logStore." in key for key in draft.conf):
        draft.conf |= {f"spark.delta.logStore.{scheme}.impl": names.LOG_STORE for scheme in ("s3", "s3a")}


# fmt: off
_CAUSES = (
    Cause("delta-settings", "the Spark session does not have Delta Lake's extension or catalog",
          "remove spark.sql.extensions and spark.sql.catalog.spark_catalog from the code, so that sparkeks sets them",
          ("DELTA_CONFIGURE_SPARK_SESSION_WITH_EXTENSION_AND_CATALOG",
           "This Delta operation requires the SparkSession to be configured")),
    Cause("delta-conflict", "another job changed the same part of the Delta table first",
          "run the job again, or let jobs that run at the same time write to different partitions",
          ("io.delta.exceptions.Concurrent*Exception", "delta.exceptions.base.Concurrent*Exception",
           "DELTA_CONCURRENT_")),
)
# fmt: on
FEATURE = Feature(
    name="Delta Lake",
    jars=lambda runtime: [_jar(runtime), Jar("io.delta", "delta-storage", _VERSIONS[runtime.line], connector=_NAME)],
    bindings=lambda runtime: [f"delta-spark=={_VERSIONS[runtime.line]}", "importlib-metadata==8.7.0", "zipp==3.23.0"],
    used_by=CONNECTOR.in_image,
    connector=CONNECTOR,
    complete=_complete,
    complete_local=lambda conf, catalog: _enable(conf),
    causes=_CAUSES,
)
