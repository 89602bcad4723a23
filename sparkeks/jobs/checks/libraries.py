"""Whether the job's Spark version, images and jars belong together."""

import re

from sparkeks import features
from sparkeks.base.findings import one_of
from sparkeks.base.rules import rule
from sparkeks.model.runtime import LATEST_RUNTIME, RUNTIMES, line_of, scala_in_name
from sparkeks.spec.checks import check
from sparkeks.spec.images import artifacts, image_of, runtime_of, stack_images
from sparkeks.spec.job import TEMPLATE
from sparkeks.spec.view import OWN_CONNECTORS_ANNOTATION, ROLES, JobView


@rule("spark-version", "`sparkVersion` is malformed or differs from the image's, or the stack does not offer it")
@check
def spark_version(job: JobView) -> None:
    given, used, keys = job.spec["sparkVersion"], image_of(job, "driver"), ("sparkVersion",)
    if not re.match(r"v?[0-9]+\.[0-9]+", given):
        job.error(keys, "spark-version", f"`{given}` is not a Spark version", f"write it like {LATEST_RUNTIME.spark}")
    elif re.match(r"v?[0-2]\.", given):
        message = f"sparkVersion is {given}, but the operator needs Spark 3.0 or later for the job's pod templates"
        job.error(keys, "spark-version", message, "remove `sparkVersion` and `image`, to run on the stack's Spark")
    elif used.spark_version and given != used.spark_version:
        exact = [feature.name for feature in features.used_by(job) if feature.image == "gpu" and used.known]
        message = f"sparkVersion is {given}, but the image has Spark {used.spark_version}"
        message += f", and {exact[0]} needs the exact patch release" if exact else ""
        fix = f"write {used.spark_version}, or name an image of Spark {given}"
        if used.target and job.origin(used.keys) == "default":
            lines = (line_of(each.spark_version or "") for each in stack_images(job.platform.images, used.target))
            message = f"the stack has no {'GPU image' if used.target == 'gpu' else 'image'} of Spark {given}"
            message += "" if exact or job.origin(keys) == "flag" else f", so the job runs on {used.spark_version}"
            runtime = RUNTIMES.get(line_of(given))
            can_add = runtime and (used.target == "cpu" or runtime.has_gpu_image)
            other = f'ask an admin to add "{line_of(given)}" to `runtimes`' if can_add else "name an image of your own"
            fix = f"use {one_of(filter(None, lines))}, or {other}"
        elif line_of(given) == given == line_of(used.spark_version) and not exact:
            return
        job.report("error" if exact or job.origin(keys) == "flag" else "warning", keys, "spark-version", message, fix)


@check
def images(job: JobView) -> None:
    for role in ROLES:
        used = image_of(job, role)
        if not re.fullmatch(r"[A-Za-z0-9][\w.:/@-]*", TEMPLATE.sub("x", used.reference)):
            fix = "remove it to use the stack's image"
            job.error(used.keys, "placeholder", f"`{used.reference}` is not a valid image name", fix)


@rule("jar-version", "A jar is built for another version of Spark, Scala, Hadoop or the AWS SDK")
@check
def versions(job: JobView) -> None:
    """Report a jar that is built for another Spark or Scala."""
    runtime, used = runtime_of(job), image_of(job, "driver")
    # Without a version in the image's name or in the job, its Spark is a guess.
    sure = used.spark_version or job.origin(("sparkVersion",)) != "default"
    for name, version in artifacts(job).items():
        connector = next((each for each in features.CONNECTORS if each.owns(name)), None)
        line, scala = connector and connector.built_for(name, version.value), scala_in_name(name)
        if line and line != runtime.line:
            message = f"{name} {version.value} is built for Spark {line}, but the job runs on {runtime.spark}"
        elif scala and runtime.scala and scala != runtime.scala:
            message = f"{name} is built for Scala {scala}, but Spark {runtime.spark} has {runtime.scala}"
        else:
            continue
        right, fix = f"{name[:-4]}{runtime.scala}", f"use a release for Spark {runtime.line}"
        if connector and runtime.line in RUNTIMES:
            jar = connector.jar(RUNTIMES[runtime.line])
            right = f"{jar.group}:{jar.artifact}:{jar.version}"
            right = right.replace("_2.12:", f"_{runtime.scala or scala or '2.12'}:")
        if not line or line == runtime.line or runtime.line in RUNTIMES:
            message, fix = f"{message}, which needs {right}", f"use {right}"
        if connector and connector.in_image(job):
            fix = f"remove it, since the image has {connector.name} {used.connectors[connector.name]}, or {fix}"
        job.report("error" if sure else "warning", version.keys, "jar-version", message, fix)


@check
def own_connectors(job: JobView) -> None:
    known = [*(each.name for each in features.CONNECTORS), *image_of(job, "driver").connectors]
    for name in job.annotation_words(OWN_CONNECTORS_ANNOTATION):
        if name not in known:
            keys = ("metadata", "annotations", OWN_CONNECTORS_ANNOTATION)
            fix = f"use {one_of(dict.fromkeys(known))}"
            job.error(keys, "bad-value", f"the image has no connector `{name[:100]}`", fix)
