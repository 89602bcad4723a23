"""A team's grants that cannot work, or that give something other than they seem to."""

import re
from collections.abc import Iterator, Sequence

from sparkeks.base import names
from sparkeks.base.rules import rule
from sparkeks.base.yamlfile import KeyPath
from sparkeks.model.arns import Arn
from sparkeks.model.deferred import is_deferred
from sparkeks.model.problem import Problem
from sparkeks.model.rules import stack_check
from sparkeks.model.settings import TeamSettings
from sparkeks.model.stack import Stack

# AWS's own policies that reach every bucket, database or secret of the account.
_ACCOUNT_WIDE = (
    "AdministratorAccess",
    "PowerUserAccess",
    "ReadOnlyAccess",
    "AmazonS3FullAccess",
    "AmazonS3ReadOnlyAccess",
    "AmazonAthenaFullAccess",
    "AWSGlueConsoleFullAccess",
    "AWSGlueServiceRole",
    "SecretsManagerReadWrite",
)


def granted_arns(team: TeamSettings) -> Iterator[tuple[KeyPath, str]]:
    """Yield each ARN with its path within the team."""
    yield from (
        (("buckets", index, "kmsKey"), b.kms_key)
        for index, b in enumerate(team.buckets)
        if b.kms_key and not is_deferred(b.kms_key)
    )
    for key, listed in (("secrets", team.secrets), ("assumeRoles", team.assume_roles), ("policies", team.policies)):
        yield from (((key, index), arn) for index, arn in enumerate(listed) if arn.startswith("arn:"))


@rule("partition", "A team's ARN or region is in a different AWS partition from the stack")
@stack_check
def _partitions(stack: Stack) -> Iterator[Problem]:
    for name, team in stack.settings.teams.items():
        home = f"the stack's partition, {stack.partition}, and IAM does not work across partitions"
        for path, text in granted_arns(team):
            arn = Arn.parse(text)
            if arn.partition != stack.partition or (arn.region and names.partition(arn.region) != stack.partition):
                fix = f"use an ARN that starts with arn:{stack.partition}:, in a region of that partition"
                yield Problem(("teams", name, *path), "partition", f"{text} is outside {home}", fix)
        for index, bucket in enumerate(team.buckets):
            if bucket.region and names.partition(bucket.region) != stack.partition:
                at = ("teams", name, "buckets", index, "region")
                fix = f"use a region like {stack.region}"
                yield Problem(at, "partition", f"{bucket.region} is outside {home}", fix)


@rule("duplicate", "A grant or a database is listed twice")
@stack_check
def _repeats(stack: Stack) -> Iterator[Problem]:
    for name, team in stack.settings.teams.items():
        lists: dict[str, Sequence[str]] = {
            "buckets": [
                f"s3://{b.name}/{b.prefix}".rstrip("/") + (f" with {b.kms_key}" if b.kms_key else "")
                for b in team.buckets
            ],
            "databases": [database.name for database in team.databases],
            "secrets": team.secrets,
            "assumeRoles": team.assume_roles,
            "policies": team.policies,
        }
        for key, listed in lists.items():
            for index, item in enumerate(listed):
                if listed.index(item) < index:
                    fix = "keep one" + ("; `write` includes reading" if key in ("buckets", "databases") else "")
                    message = f"{name} lists {item} twice"
                    yield Problem(("teams", name, key, index), "duplicate", message, fix, "warning")


@rule("secret", "A pattern grants every secret, or a secret's name ends like an ARN")
@stack_check
def _secrets(stack: Stack) -> Iterator[Problem]:
    for name, team in stack.settings.teams.items():
        for index, secret in enumerate(team.secrets):
            at = ("teams", name, "secrets", index)
            # Six random letters and digits nearly always have a capital after the first, and a word does not.
            suffix = re.search(r"-(?=.{0,5}[a-z])(?=.{1,5}[A-Z])[A-Za-z0-9]{6}$", secret)
            if not secret.rpartition(":")[2].strip("*?"):
                message = f"`{secret}` lets {name} read every secret of the account in that region"
                fix = f"give the team's secrets a common prefix, as in {name}/*"
                yield Problem(at, "secret", message, fix, "warning")
            elif suffix and not secret.startswith("arn:"):
                message = f"`{secret}` is treated as a name, but ends like a secret's ARN"
                fix = f"if AWS added {suffix[0]}, write {secret[: suffix.start()]} or the whole ARN"
                yield Problem(at, "secret", message, fix, "warning")


@rule("broad-policy", "A team's managed policy gives access to other teams' data")
@stack_check
def _policies(stack: Stack) -> Iterator[Problem]:
    if len(stack.settings.teams) < 2:
        return
    for name, team in stack.settings.teams.items():
        for index, arn in enumerate(team.policies):
            if Arn.parse(arn).account == "aws" and (policy := arn.rpartition("/")[2]) in _ACCOUNT_WIDE:
                message = f"{policy} covers the whole account, so {name} can access the other teams' resources"
                fix = "grant `buckets`, `databases` and `secrets`, or a narrower policy of your own"
                yield Problem(("teams", name, "policies", index), "broad-policy", message, fix, "warning")


@stack_check
def _bucket_regions(stack: Stack) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for name, team in stack.settings.teams.items():
        for index, bucket in enumerate(team.buckets):
            at, region = ("teams", name, "buckets", index), bucket.known_region
            if (
                bucket.kms_key
                and not is_deferred(bucket.kms_key)
                and (of_key := Arn.parse(bucket.kms_key).region) != region
            ):
                message = (
                    f"{bucket.name} is in {region} and its key is in {of_key}, "
                    "but S3 can use only a key in the bucket's region"
                )
                fix = "correct the region, or use the key (or its replica) in the bucket's region"
                yield Problem((*at, "kmsKey"), "region", message, fix)
            elif region and seen.setdefault(bucket.name, region) != region:
                message = (
                    f"this grant says that {bucket.name} is in {region}, "
                    f"but another says that it is in {seen[bucket.name]}"
                )
                fix = f"use the region that `aws s3api head-bucket --bucket {bucket.name}` prints"
                yield Problem(at, "region", message, fix)
