"""The settings of Iceberg, and of the catalog `sparkeks`, whose options also apply to Spark's own catalog."""

from sparkeks.base import names
from sparkeks.features.connector import Connector, extend
from sparkeks.features.feature import LocalCatalog
from sparkeks.model.runtime import Jar, Runtime, spark_line_in_name
from sparkeks.spec import dependencies
from sparkeks.spec.draft import Draft

_NAME = "iceberg"
# Spark 4 stays on 1.11, because RAPIDS fails with 1.12 on the class path.
VERSIONS = {"4.1": "1.11.0", "4.0": "1.11.0", "3.5": "1.12.0"}
EXTENSION = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
# Jobs set up a catalog named `glue` in their code, whose options would clash with ours under that name.
CATALOG_NAME = "sparkeks"
CATALOG = f"spark.sql.catalog.{CATALOG_NAME}"
_AWS_BUNDLE = "iceberg-aws-bundle"
_OPTIONS = {
    "type": "glue",
    # With the cache, a job that keeps reading a table never sees other jobs' commits.
    "cache-enabled": "false",
    # Otherwise a new table shares the folder of a renamed one, whose files then look like its orphans.
    "unique-table-location": "true",
}


def _jar(runtime: Runtime) -> Jar:
    artifact = f"iceberg-spark-runtime-{runtime.line}_{runtime.scala}"
    return Jar("org.apache.iceberg", artifact, VERSIONS[runtime.line], connector=_NAME)


CONNECTOR = Connector(
    name=_NAME,
    pattern=r"iceberg-spark\d?-runtime.*",
    jar=_jar,
    packages=("org.apache.iceberg.",),
    built_for=lambda name, version: spark_line_in_name(name),
    first_on_class_path=True,
)


def complete(draft: Draft) -> None:
    extend(draft.conf, "spark.sql.extensions", EXTENSION)
    for entry in dependencies.drop(draft.spec, draft.moved, lambda entry: _AWS_BUNDLE in entry):
        message = f"{_AWS_BUNDLE} is left out: the image has the AWS SDK that Iceberg needs, and a second one clashes"
        draft.note(entry.keys[:2], "packages", message)
    if draft.team.database and draft.conf.setdefault(CATALOG, names.CATALOG) == names.CATALOG:
        _glue(draft, draft.team.database)


def _glue(draft: Draft, database: str) -> None:
    tables = f"{draft.platform.url(draft.team, names.DATA_FOLDER)}/{names.TABLES_FOLDER}"
    options = {
        **_OPTIONS,
        "default-namespace": database,
        # Athena reads s3://, but not s3a://.
        "warehouse": tables.replace("s3a://", "s3://"),
        "client.region": draft.platform.region,
        # Several clients are on the class path, and S3A uses this one too.
        "http-client.type": "apache",
    }
    if draft.team.grants:
        options["s3.cross-region-access-enabled"] = "true"
    if f"{CATALOG}.catalog-impl" in draft.conf:
        del options["type"]
    draft.defaults({f"{CATALOG}.{key}": value for key, value in options.items()})


def complete_local(conf: dict[str, str], catalog: LocalCatalog | None) -> None:
    extend(conf, "spark.sql.extensions", EXTENSION)
    if catalog and conf.setdefault(CATALOG, names.CATALOG) == names.CATALOG:
        options = {
            **_OPTIONS,
            "default-namespace": names.LOCAL_DATABASE,
            "client.factory": "sparkeks.iceberg.FolderClients",
            "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO",
        }
        for key, value in options.items():
            conf.setdefault(f"{CATALOG}.{key}", value)
