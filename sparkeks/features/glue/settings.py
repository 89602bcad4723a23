"""The settings that make Glue a job's metastore."""

from collections.abc import Iterable, Mapping

from sparkeks.base import names
from sparkeks.base.rules import rule
from sparkeks.features import iceberg
from sparkeks.features.connector import extend
from sparkeks.features.iceberg.settings import CATALOG_NAME
from sparkeks.features.s3a.settings import WAREHOUSE
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import has_class
from sparkeks.spec.view import JobView

SESSION_CATALOG = "spark.sql.catalog.spark_catalog"
IMPLEMENTATION = "spark.sql.catalogImplementation"
CLIENT_FACTORY = "hive.metastore.client.factory.class"
DATABASES = "spark.hadoop.sparkeks.glue.databases"
_ADDRESSES = ("hive.metastore.uris", "javax.jdo.option.ConnectionURL")


def is_available(job: JobView) -> bool:
    return bool(job.team.database) and iceberg.FEATURE.used_by(job)


@rule("catalog", "The job does not get Glue as its metastore")
def complete(draft: Draft) -> None:
    team, conf = draft.team, all_settings(draft)
    if own := own_metastore(conf):
        message = f"the job has its own metastore, so Glue's Iceberg tables are named {CATALOG_NAME}.DATABASE.TABLE"
        draft.report("note", draft.where(own), "catalog", message)
        return
    if not has_class(draft, names.METASTORE):
        message = "the stack's image predates Glue as the metastore, so every table that this job creates is Iceberg"
        draft.report("warning", ("image",), "catalog", message, "ask an admin to run `pulumi up`")
        draft.default("spark.sql.defaultCatalog", CATALOG_NAME)
        return
    # A hive-site.xml may name a warehouse, which ours would override.
    has_site = (draft.get("hadoopConfigMap") or draft.get("sparkConfigMap")) and IMPLEMENTATION in conf
    if not has_site and not hive_key(conf, "hive.metastore.warehouse.dir"):
        data = draft.platform.url(team, names.DATA_FOLDER).replace("s3a://", "s3://")
        draft.default(WAREHOUSE, f"{data}/{names.DATABASES_FOLDER}")
    draft.default("spark.hadoop.aws.region", draft.platform.region)
    others = [*team.own_databases, *(each.name for each in team.databases)]
    for key, value in defaults(str(team.database), others).items():
        draft.default(key, value)
    extend(draft.conf, "spark.plugins.defaultList", names.DRIVER_PLUGIN)


def defaults(database: str, others: Iterable[str]) -> dict[str, str]:
    """Return the settings that a cluster and `--local` share."""
    return {
        IMPLEMENTATION: "hive",
        "spark.hadoop.hive.metastore.rawstore.impl": names.METASTORE,
        DATABASES: ",".join([database, *others]),
        SESSION_CATALOG: names.ROUTER,
        f"{SESSION_CATALOG}.defaultDatabase": database,
        # S3 has no permissions on folders, and Hive would look for them in every parent.
        "spark.hadoop.hive.warehouse.subdir.inherit.perms": "false",
        # This puts a Delta table's columns in its entry, where Athena and the console show them.
        "spark.databricks.delta.catalog.update.enabled": "true",
    }


def all_settings(job: JobView) -> dict[str, str]:
    """Return the job's Spark settings, including those under `hadoopConf`."""
    return {f"spark.hadoop.{key}": value for key, value in (job.get("hadoopConf") or {}).items()} | dict(job.conf)


def own_metastore(conf: Mapping[str, str]) -> str | None:
    """Return the setting by which the job chooses another metastore, or none. The driver also checks the job's code."""
    if conf.get(IMPLEMENTATION, "hive").strip() != "hive":
        return IMPLEMENTATION
    if conf.get("spark.sql.hive.metastore.jars", "builtin").strip() != "builtin":
        return "spark.sql.hive.metastore.jars"
    if factory := hive_key(conf, CLIENT_FACTORY):
        return None if "Glue" in conf[factory] else factory
    return next(filter(None, (hive_key(conf, key) for key in _ADDRESSES)), None)


def hive_key(conf: Mapping[str, str], key: str) -> str | None:
    """Return the spelling in which the job gives one of Hive's settings. Spark also passes `spark.hive.*` on."""
    return next((each for each in (f"spark.hadoop.{key}", f"spark.{key}") if conf.get(each, "").strip()), None)
