"""Settings that name a class which the job's image does not have."""

import re

from sparkeks import features
from sparkeks.base.rules import rule
from sparkeks.spec import dependencies
from sparkeks.spec.checks import check
from sparkeks.spec.images import image_of, runtime_of
from sparkeks.spec.view import ROLES, JobView

_NAMES_CLASSES = re.compile(
    r"spark\.(plugins|extraListeners|serializer|kryo\.registrator|shuffle\.manager"
    r"|sql\.(extensions|queryExecutionListeners|catalog\.[^.]+(\.(catalog|io)-impl)?)"
    r"|hadoop\.fs\.(AbstractFileSystem\.)?\w+\.impl)"
)
# Where Spark's own classes are, and those that a job adds under Spark's name.
_SPARK = re.compile(r"org\.apache\.(spark|hadoop)\.(?!sql\.(hudi|delta|comet)\.|shuffle\.(celeborn|Rss)|fs\.azure)")
# Other checks know more about these.
_CHECKED_ELSEWHERE = ("com.nvidia.", "sparkeks.")
# The artifact that holds a package, for libraries that people often name.
_ARTIFACTS = {
    "org.apache.spark.sql.hudi.": "org.apache.hudi:hudi-spark<SPARK>-bundle_<SCALA>",
    "org.apache.spark.HoodieSparkKryoRegistrar": "org.apache.hudi:hudi-spark<SPARK>-bundle_<SCALA>",
    "org.apache.sedona.": "org.apache.sedona:sedona-spark-shaded-<SPARK>_<SCALA>",
    "io.openlineage.": "io.openlineage:openlineage-spark_<SCALA>",
    "org.projectnessie.": "org.projectnessie.nessie-integrations:nessie-spark-extensions-<SPARK>_<SCALA>",
    "software.amazon.s3tables.": "software.amazon.s3tables:s3-tables-catalog-for-iceberg",
}


@rule("missing-class", "A setting names a class that the image does not have")
@check
def missing(job: JobView) -> None:
    """Report a class only if every jar is known, since an unknown jar may hold it."""
    used = image_of(job, "driver")
    listed = (entry for kind in ("jars", "packages") for entry in dependencies.entries(job.spec, kind))
    adds_jars = job.is_jvm or any(listed) or any(job.setting(f"spark.{role}.extraClassPath") for role in ROLES)
    if not used.known or adds_jars or used.connectors.keys() - {each.name for each in features.CONNECTORS}:
        return
    present: tuple[str, ...] = ()
    for feature in features.used_by(job):
        present += feature.engine.packages if feature.engine else ()
        present += () if used.stock else feature.packages
    for key in filter(_NAMES_CLASSES.fullmatch, dict(job.settings())):
        for name in job.listed(key) if job.given(key) else ():
            connector = next((each for each in features.CONNECTORS if name.startswith(each.packages)), None)
            if (connector and connector.in_image(job)) or name.startswith(present):
                continue
            if connector or _artifact(name) or not (_SPARK.match(name) or name.startswith(_CHECKED_ELSEWHERE)):
                message = f"{key} names {name}, which {used.reference} does not have"
                fix = _fix(job, name, has_it=bool(connector and used.stock))
                job.warn(job.where(key), "missing-class", message, fix)


def _artifact(name: str) -> str | None:
    return next((artifact for start, artifact in _ARTIFACTS.items() if name.startswith(start)), None)


def _fix(job: JobView, name: str, *, has_it: bool) -> str:
    if has_it:
        return "remove `image` to use the stack's, which has it"
    runtime, package = runtime_of(job), "the Maven package that has it"
    if artifact := _artifact(name):
        artifact = artifact.replace("<SPARK>", runtime.line).replace("<SCALA>", runtime.scala or "2.12")
        package = f"{artifact}:VERSION, with a version that supports Spark {runtime.line},"
    return f"add {package} to deps.packages, or ask an admin to add it to image.jars"
