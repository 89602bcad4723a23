"""Gives the client of a running session the settings that it asks for, or refuses it.

A setting that is ignored changes what a statement does. Without its `partitionOverwriteMode`, for example, an overwrite
of one partition removes all the others.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sparkeks.base import names
from sparkeks.base.findings import UserError
from sparkeks.cluster.apps import App
from sparkeks.jobs import session, workflow
from sparkeks.jobs.load import spark_submit
from sparkeks.jobs.load.flag_table import JobOptions
from sparkeks.model.platform import Platform
from sparkeks.spec import dependencies, pods
from sparkeks.spec.job import Tree, dig

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SIZES = re.compile(r"spark\.(dynamicAllocation\.|memory\.|(driver|executor)\.(cores|instances|memory))")
# Spark lets a client set these, but reads them only when it starts.
_READ_AT_START = ("spark.hadoop.", "spark.hive.", "spark.executorEnv.", "spark.kubernetes.")


def lacking(platform: Platform, app: App, options: JobOptions) -> dict[str, str]:
    """Return the settings and variables in `options` that the session does not have, except its size and files."""
    given = spark_submit.adapt(options, is_bare=True)[0].conf
    keys = [key for key in given if not _SIZES.match(key) and key not in dependencies.KINDS.values()]
    keys += [pods.variable_key("driver", name) for name in (*options.env, *options.secret)]
    if not keys:
        return {}
    # Completion fills in placeholders and extends some lists, so the job is compared as it would be started.
    options = replace(options, name=app.name, team=app.team)
    loaded = session.load(options, session.IDLE, dig(app.data, "metadata", "annotations", names.SESSION_SECRET))
    (job,) = workflow.prepare(loaded, platform, options, uploads=True).raise_on_errors().reviews
    wanted, running = _settings(job.manifest), _settings(app.data)
    return {key: wanted[key] for key in keys if key in wanted and wanted[key] != running.get(key)}


def _settings(manifest: Tree) -> dict[str, str]:
    """Return the job's Spark settings, with each variable of the driver under the setting that would give it."""
    settings = dict(manifest["spec"]["sparkConf"])
    for variable in manifest["spec"]["driver"].get("env", ()):
        secret = dig(variable, "valueFrom", "secretKeyRef")
        value = f"{secret['name']}/{secret['key']}" if secret else variable.get("value", "")
        settings[pods.variable_key("driver", variable["name"])] = value
    return settings


def apply(spark: "SparkSession", app: App, settings: Mapping[str, str]) -> None:
    """Apply the settings to this client alone. If one of them cannot be set, stop the client and raise."""
    try:
        refuse(app, [key for key, value in settings.items() if not _set(spark, key, value)])
    except UserError:
        spark.stop()
        raise


def _set(spark: "SparkSession", key: str, value: str) -> bool:
    """Return whether the setting has taken effect."""
    from pyspark.errors import AnalysisException, IllegalArgumentException

    if key.startswith(_READ_AT_START):
        return False
    try:
        spark.conf.set(key, value)
    except AnalysisException:
        return False  # it is a static setting, or one of Spark's core
    except IllegalArgumentException as error:
        raise UserError(str(error).partition("\n")[0], f"correct the value of {key}", code="bad-value") from None
    return True


def refuse(app: App, keys: Collection[str]) -> None:
    """Raise an error that names the keys, if there are any. Their values may be passwords, so they are not shown."""
    if keys:
        shown = ", ".join(key.replace(pods.variable_key("driver", ""), "the variable ") for key in keys)
        message = f"{app.name} is already running, and was not started with this value of {shown}"
        fix = f"run `sparkeks session stop {app.name}` first, or start another session with --name"
        raise UserError(message, fix, code="session")
