"""The settings that make Glue a job's metastore."""

from collections.abc import Iterable, Mapping

from sparkeks.base import names
from sparkeks.base.rules import rule
from sparkeks.features import iceberg
from sparkeks.features.connector import extend
from sparkeks.features.iceberg.settings import CATALOG_NAME
from sparkeks.features.s3a.settings import WAREHOUSE
from sparkeks.spec import hive
from sparkeks.spec.draft import Draft
from sparkeks.spec.view import JobView

SESSION_CATALOG = "spark.sql.catalog.spark_catalog"
DATABASES = "spark.hadoop.sparkeks.glue.databases"


def is_available(job: JobView) -> bool:
    return bool(job.team.database) and iceberg.FEATURE.used_by(job)


@rule("catalog", "The job does not get Glue as its metastore")
def complete(draft: Draft) -> None:
    if own := own_metastore(hive.all_settings(draft)):
        message = f"the job has its own metastore, so Glue's Iceberg tables are named {CATALOG_NAME}.DATABASE.TABLE"
        draft.note(draft.where(own), "catalog", message)
        return
    if not hive.may_have_warehouse(draft):
        data = draft.platform.url(draft.team, names.DATA_FOLDER).replace("s3a://", "s3://")
        draft.default(WAREHOUSE, f"{data}/{names.DATABASES_FOLDER}")
    draft.default("spark.hadoop.aws.region", draft.platform.region)
    database, *others = draft.team.database_names
    draft.defaults(defaults(database, others))
    extend(draft.conf, "spark.plugins.defaultList", names.DRIVER_PLUGIN)


def defaults(database: str, others: Iterable[str]) -> dict[str, str]:
    """Return the settings that a cluster and `--local` share."""
    return {
        hive.IMPLEMENTATION: "hive",
        "spark.hadoop.hive.metastore.rawstore.impl": names.METASTORE,
        DATABASES: ",".join([database, *others]),
        SESSION_CATALOG: names.ROUTER,
        f"{SESSION_CATALOG}.defaultDatabase": database,
        # S3 has no permissions on folders, and Hive would look for them in every parent.
        "spark.hadoop.hive.warehouse.subdir.inherit.perms": "false",
        # This puts a Delta table's columns in its entry, where Athena and the console show them.
        "spark.databricks.delta.catalog.update.enabled": "true",
    }


def own_metastore(conf: Mapping[str, str]) -> str | None:
    """Return the setting by which the job chooses another metastore, or none. The driver also checks the job's code."""
    if conf.get(hive.IMPLEMENTATION, "hive").strip() != "hive":
        return hive.IMPLEMENTATION
    if conf.get("spark.sql.hive.metastore.jars", "builtin").strip() != "builtin":
        return "spark.sql.hive.metastore.jars"
    if factory := hive.given_key(conf, hive.CLIENT_FACTORY):
        return None if "Glue" in conf[factory] else factory
    return hive.given_key(conf, *hive.ADDRESSES)
