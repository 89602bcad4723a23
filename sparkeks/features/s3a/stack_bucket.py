"""Keeps the stack's bucket, with a job's code and event log, out of reach of the job's settings for another store.

S3A prefers a bucket's own setting to the general one, wherever the job sets that, so this also covers its code.
"""

import re

from sparkeks.model.aws.buckets import CREDENTIALS_PROVIDERS
from sparkeks.spec import pods
from sparkeks.spec.images import has_our_classes, image_of, runtime_of
from sparkeks.spec.view import ROLES, JobView

CONTAINER_PROVIDER = "software.amazon.awssdk.auth.credentials.ContainerCredentialsProvider"
_S3A = "spark.hadoop.fs.s3a."
_PROVIDER = "aws.credentials.provider"
# Hadoop expands this. An empty endpoint is the region's, and the variable is how AWS's own tools are given another.
_ENDPOINT = "${env.AWS_ENDPOINT_URL:-}"


def settings(job: JobView) -> dict[str, str]:
    prefix = f"{_S3A}bucket.{job.platform.bucket}."
    own = {key.removeprefix(prefix) for key, _ in job.settings() if key.startswith(prefix)}
    kept = {"endpoint.region": job.platform.region}
    if "endpoint" not in own:
        kept |= _address(job)
    if own.isdisjoint(("access.key", "assumed.role.arn")):
        kept |= _credentials(job)
    return {prefix + key: value for key, value in kept.items()}


def _address(job: JobView) -> dict[str, str]:
    endpoint = job.text(f"{_S3A}endpoint")
    # S3's global endpoint serves the bucket too, as does a FIPS or VPC endpoint of its region.
    if re.search(rf"(^|//)s3\.amazonaws\.com|\.{job.platform.region}\.(vpce\.)?amazonaws\.", endpoint):
        return {}
    # An engine reads S3 with a client of its own, to which an empty endpoint may not mean the default one.
    if job.listed("spark.plugins") and not endpoint:
        return {}
    kept = {"endpoint": _ENDPOINT, "path.style.access": "false", "connection.ssl.enabled": "true"}
    if job.setting(f"{_S3A}signing-algorithm"):
        kept["signing-algorithm"] = ""
    return kept


def _credentials(job: JobView) -> dict[str, str]:
    # Another service account has credentials of its own kind.
    if any(job.get(role, "serviceAccount") != job.team.service_account for role in ROLES):
        return {}
    # Only the job knows which of the SDK's providers its own image has.
    if "amazon" in job.text(_S3A + _PROVIDER) and not image_of(job, "driver").ours:
        return {}
    generation = runtime_of(job).sdk_generation
    # The second SDK's default provider would take those keys first.
    if generation == 2 and has_our_classes(job) and _may_have_keys_in_variables(job):
        return {_PROVIDER: CONTAINER_PROVIDER}
    return {_PROVIDER: CREDENTIALS_PROVIDERS[generation]}


def _may_have_keys_in_variables(job: JobView) -> bool:
    variables = {name for role in ROLES for name, _ in pods.environment(job, role)}
    containers = [container.tree for role in ROLES for container in pods.containers(job, role)]
    return "AWS_ACCESS_KEY_ID" in variables or any(container.get("envFrom") for container in containers)
