"""Whether a job can reach S3: its jars, its credentials and its team's access."""

import re

from sparkeks.base import names
from sparkeks.base.findings import Severity
from sparkeks.base.rules import rule
from sparkeks.features.s3a.settings import has_s3a
from sparkeks.model.aws.buckets import CREDENTIALS_PROVIDERS
from sparkeks.model.runtime import line_of, version_numbers
from sparkeks.spec import dependencies
from sparkeks.spec.checks import check
from sparkeks.spec.images import artifacts, image_of, runtime_of
from sparkeks.spec.job import TEMPLATE, dotted, texts
from sparkeks.spec.view import HADOOP_ANNOTATION, JobView

# The first release of each SDK that reads Pod Identity's credentials.
_SDKS = {
    "aws-java-sdk-bundle": "1.12.746",
    "aws-java-sdk": "1.12.746",
    "aws-java-sdk-core": "1.12.746",
    "bundle": "2.21.30",
}
_SDK_PACKAGES = {1: "com.amazonaws.", 2: "software.amazon.awssdk."}
_PROVIDER_KEY = re.compile(r"spark\.hadoop\.fs\.s3a\.(bucket\..+\.)?aws\.credentials\.provider")
_ONE_SOURCE = {"WebIdentity": "IRSA's token", "InstanceProfile": "the node's role, which pods cannot reach"}
# Hadoop 3.4 maps these names of the first SDK to the second.
_REMAPPED = (
    "AnonymousAWSCredentials",
    "EC2ContainerCredentialsProviderWrapper",
    "EnvironmentVariableCredentialsProvider",
    "InstanceProfileCredentialsProvider",
    "ProfileCredentialsProvider",
)
_ACCESS_KEY = "spark.hadoop.fs.s3a.access.key"
_S3_ADDRESS = re.compile(r"\bs3[an]?://([^/\s,'\"]+)/?([^\s,'\"]*)")
_LEFTOVER = re.compile(r"[<>$]|^[^a-z]*[A-Z][^a-z]*$")


def _other_hadoop(job: JobView) -> str:
    """Return a hint for an unknown image. Those of Spark 3.5 are often rebuilt on Hadoop 3.4."""
    hint = f"; if the image has another Hadoop than Spark's, give its version in the annotation {HADOOP_ANNOTATION}"
    return "" if image_of(job, "driver").known else hint


@rule("no-s3a", "The image has no S3A connector, so the job cannot use S3")
@check
def present(job: JobView) -> None:
    if not has_s3a(job):
        used = image_of(job, "driver")
        message = f"{used.reference} has no S3A connector, so the job cannot use S3 and writes no event log"
        wanted = job.main_file.startswith("s3") or job.text("spark.eventLog.dir").startswith("s3")
        job.report("error" if wanted else "warning", used.keys, "no-s3a", message, "remove `image` to use the stack's")


def _certainty(job: JobView) -> Severity:
    """An image of the user's own may have any Hadoop, unless the job says which."""
    return "error" if image_of(job, "driver").known or job.annotation(HADOOP_ANNOTATION) else "warning"


@check
def jars(job: JobView) -> None:
    runtime, used = runtime_of(job), image_of(job, "driver")
    remove = "remove it, since the stack's image has it; or " if used.ours else ""
    for name, added in artifacts(job).items():
        keys, version = added.keys, added.value
        if name in ("hadoop-aws", "hadoop-common", "hadoop-client") and version != (runtime.hadoop or version):
            message = f"{name} {version} does not match Hadoop {runtime.hadoop}, which comes with Spark {runtime.spark}"
            fix = f"{remove}use {runtime.hadoop}{_other_hadoop(job)}"
            job.report(_certainty(job), keys, "jar-version", message, fix)
        elif name in _SDKS and version_numbers(version) < version_numbers(_SDKS[name]):
            message = f"AWS SDK {version} is too old for EKS Pod Identity, which gives the job its credentials"
            # Another image may have a newer SDK, which comes before a jar that Spark downloads.
            files = dependencies.files(job.spec, job.written.directory, "jars")
            in_use = used.known or any(file.scheme == "local" and f"{name}-{version}" in file.address for file in files)
            severity: Severity = "error" if in_use and not job.setting(_ACCESS_KEY) else "warning"
            job.report(severity, keys, "jar-version", message, f"{remove}use {_SDKS[name]} or later")
        elif name.startswith("spark-hadoop-cloud") and line_of(version) != runtime.line:
            message = f"{name} {version} does not match Spark {runtime.spark}"
            job.error(keys, "jar-version", message, f"use {runtime.spark}")


@rule("credentials", "The job's credentials provider or AWS SDK cannot use Pod Identity, or it contains a secret")
@check
def providers(job: JobView) -> None:
    generation = runtime_of(job).sdk_generation
    fix = f"remove the setting, or write {CREDENTIALS_PROVIDERS[generation]}"
    for setting in filter(None, (job.given(key) for key, _ in job.settings() if _PROVIDER_KEY.fullmatch(key))):
        listed = re.split(r"\s*,\s*", setting.value.strip())
        has_both = generation == 2 and "aws-java-sdk-bundle" in artifacts(job)
        foreign = [
            provider
            for provider in listed
            if provider.startswith(_SDK_PACKAGES[3 - generation])
            and not (has_both or (generation == 2 and provider.endswith(_REMAPPED)))
        ]
        source = next((text for sign, text in _ONE_SOURCE.items() if all(sign in each for each in listed)), None)
        if foreign:
            message = f"{foreign[0]} is from AWS SDK v{3 - generation}, but the job's Hadoop uses v{generation}"
            job.report(_certainty(job), setting.keys, "credentials", message, fix + _other_hadoop(job))
        elif source:
            message = f"this credentials provider reads only {source}, but teams get their role through Pod Identity"
            job.warn(setting.keys, "credentials", message, fix)


@check
def credentials(job: JobView) -> None:
    runtime, used = runtime_of(job), image_of(job, "driver")
    if runtime.sdk_generation == 1 and artifacts(job).keys().isdisjoint(_SDKS) and has_s3a(job) and not used.ours:
        fetched = [each for each in dependencies.entries(job.spec, "packages") if ":hadoop-aws:3.3." in each.value]
        if fetched and used.stock:
            message = f"{fetched[0].value} brings an AWS SDK that is too old for Pod Identity"
            fix = "add com.amazonaws:aws-java-sdk-bundle:1.12.746 or later before it"
            job.error(fetched[0].keys, "jar-version", message, fix)
        else:
            message = (
                f"images of Spark {runtime.spark} usually have AWS SDK 1.12.262 or older, "
                "which is too old for Pod Identity"
            )
            fix = "make sure that the image has 1.12.746 or later, or remove `image` to use the stack's"
            job.warn(used.keys, "credentials", message, fix)
    if (secret := job.setting("spark.hadoop.fs.s3a.secret.key")) and not re.match(r"\$|\{\{", secret.value.strip()):
        message = "a secret key in a job can be read by anyone who can list the team's jobs"
        fix = "remove the keys, and ask an admin to list the bucket under the team's `buckets`"
        job.warn(secret.keys, "credentials", message, fix)


@rule("committer", "The job's own committer cannot overwrite single partitions, or can lose rows")
@check
def committer(job: JobView) -> None:
    mode = job.setting("spark.sql.sources.partitionOverwriteMode")
    chooses = job.text("spark.sql.sources.commitProtocolClass") == names.COMMIT_PROTOCOL
    is_magic = job.text("spark.hadoop.fs.s3a.committer.name") == "magic"
    if mode and mode.value.lower() == "dynamic" and is_magic and not chooses:
        message = "the magic committer cannot overwrite single partitions"
        job.warn(mode.keys, "committer", message, "remove the committer settings")


@rule("s3-access", "The team's role has no access to an S3 address")
@check
def addresses(job: JobView) -> None:
    team, bucket = job.team, job.platform.bucket
    allowed = [(bucket, team.prefix), *((grant.bucket, grant.prefix) for grant in team.grants)]
    for keys, text in texts(job.spec):
        for name, path in _S3_ADDRESS.findall(TEMPLATE.sub("{{}}", text)) if "://" in text else ():
            # Airflow, Argo and the pod's own shell fill in their templates later.
            in_shell = "$" in name and not {"command", "args"}.isdisjoint(keys)
            if in_shell or any(start in name for start in ("{{", "$(", "${env:", "${env.", "${spark.")):
                continue
            if _LEFTOVER.search(name):
                fix = "write ${sparkeks.data}/... for the team's own folder, or ${sparkeks.bucket} for the bucket"
                job.error(keys, "placeholder", f"{name} in {dotted(keys)} is not the name of a bucket", fix)
            elif not any(name == b and (not p or f"{path}/".startswith(f"{p}/")) for b, p in allowed):
                message = f"the role of {team.name} has no access to s3://{name}/{path}"
                ask = "ask an admin to list the bucket under the team's `buckets`"
                job.warn(keys, "s3-access", message, "use ${sparkeks.data}/..." if name == bucket else ask)


@rule("event-log", "The event log goes to a folder that the team's history server does not read")
@check
def event_log(job: JobView) -> None:
    ours = job.platform.url(job.team, names.EVENT_LOG_FOLDER)
    setting = job.setting("spark.eventLog.dir")
    if setting and job.flag("spark.eventLog.enabled") and setting.value.strip().rstrip("/") != ours:
        message = f"{setting}, so the team's history server will not list the job"
        job.warn(setting.keys, "event-log", message, f"remove it; the default is {ours}")
