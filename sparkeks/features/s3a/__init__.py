"""S3A, Hadoop's file system for S3."""

from sparkeks.base.findings import Rule
from sparkeks.features.feature import Feature
from sparkeks.features.s3a import causes, checks, jars, settings

FEATURE = Feature(
    name="S3",
    jars=jars.jars,
    used_by=settings.has_s3a,
    complete=settings.complete,
    checks=(
        checks.present,
        checks.jars,
        checks.credentials,
        checks.providers,
        checks.committer,
        checks.addresses,
        checks.event_log,
    ),
    rules=(
        Rule("no-s3a", "The image has no S3A connector, so the job cannot use S3"),
        Rule(
            "credentials", "The job's credentials provider or AWS SDK cannot use Pod Identity, or it contains a secret"
        ),
        Rule("s3-access", "The team's role has no access to an S3 address"),
        Rule("event-log", "The event log goes to a folder that the team's history server does not read"),
        Rule("committer", "The job's own committer cannot overwrite single partitions, or can lose rows"),
    ),
    causes=causes.CAUSES,
)
