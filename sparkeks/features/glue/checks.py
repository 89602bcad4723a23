"""Whether a job can reach Glue."""

import re

from sparkeks.base.rules import rule
from sparkeks.features.glue.settings import SESSION_CATALOG
from sparkeks.spec import hive
from sparkeks.spec.checks import check
from sparkeks.spec.images import image_of
from sparkeks.spec.view import JobView

_IN_GLUE = re.compile(r"type=glue|catalog-impl=.*\.GlueCatalog|uri=https://glue\..*")


@rule("glue-access", "The team's role has no access to the Glue database that a catalog uses")
@check
def glue_access(job: JobView) -> None:
    team = job.team
    # A policy or another role may allow anything.
    if team.policies or team.assume_roles:
        return
    databases = [job.setting(f"{SESSION_CATALOG}.defaultDatabase")] if team.database else []
    for key, setting in job.prefixed("spark.sql.catalog."):
        catalog, _, option = key.partition(".")
        if not _IN_GLUE.fullmatch(f"{option}={setting.value}"):
            continue
        if team.database_names:
            databases.append(job.setting(f"spark.sql.catalog.{catalog}.default-namespace"))
        else:
            message = f"the catalog {catalog} is in Glue, to which the role of {team.name} has no access"
            fix = "ask an admin to set `catalog: {glue: true}`, or to list a database under the team's `databases`"
            job.warn(setting.keys, "glue-access", message, fix)
    for database in databases:
        if database and database.value.strip().lower() not in team.database_names:
            message = f"the role of {team.name} has no access to the Glue database {database.value}"
            fix = "ask an admin to list it under the team's `ownDatabases` or `databases`"
            job.warn(database.keys, "glue-access", message, fix)


@check
def hive_client(job: JobView) -> None:
    """Spark's own Hive ignores the setting with which EMR chooses Glue."""
    key = hive.given_key(hive.all_settings(job), hive.CLIENT_FACTORY)
    setting = job.setting(key) if key else None
    image = image_of(job, "driver")
    has_other_hive = not image.known or job.setting("spark.sql.hive.metastore.jars")
    if not setting or "Glue" not in setting.value or has_other_hive or (image.ours and job.team.database):
        return
    message = "this job does not get Glue as its metastore, so Spark ignores this setting and starts with an empty one"
    fix = "ask an admin to set `catalog: {glue: true}`" if image.ours else "use the stack's image"
    job.warn(setting.keys, "missing-class", message, fix)
