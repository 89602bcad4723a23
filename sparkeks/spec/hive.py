"""Reads the settings by which a job chooses a Hive metastore and its warehouse."""

from collections.abc import Mapping

from sparkeks.spec.view import JobView

IMPLEMENTATION = "spark.sql.catalogImplementation"
CLIENT_FACTORY = "hive.metastore.client.factory.class"
ADDRESSES = ("hive.metastore.uris", "javax.jdo.option.ConnectionURL")


def all_settings(job: JobView) -> dict[str, str]:
    """Return the job's Spark settings, including those under `hadoopConf`."""
    return {key: setting.value for key, setting in job.settings()}


def given_key(conf: Mapping[str, str], *keys: str) -> str | None:
    """Return the first of these Hive settings that has a value, as the job spells it. Spark takes two spellings."""
    spellings = (prefix + key for key in keys for prefix in ("spark.hadoop.", "spark."))
    return next((each for each in spellings if conf.get(each, "").strip()), None)


def may_have_warehouse(job: JobView) -> bool:
    """Return whether the job names a Hive warehouse, or has a hive-site.xml that may. Ours would override it."""
    has_site = (job.get("hadoopConfigMap") or job.get("sparkConfigMap")) and job.text(IMPLEMENTATION) == "hive"
    return bool(has_site or given_key(all_settings(job), "hive.metastore.warehouse.dir"))
