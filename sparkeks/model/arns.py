"""The field types that name a resource in AWS. Each refuses the usual mix-ups with a fix of their own."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from sparkeks.model.deferred import OrOutput
from sparkeks.model.fields import invalid, matching

_REGION = r"[a-z]{2,4}(-[a-z]+)+-\d+"
_START = r"arn:aws[a-z-]*"
_IAM_NAME = r"([!-)+-.0->@-~]+/)*[A-Za-z0-9_+=,.@-]+"  # a path may hold any printable character; wildcards are left out
# `!` is in the names of secrets that other services manage, such as rds!db-...
_SECRET_NAME = r"[A-Za-z0-9/_+=.@!*?-]{1,519}"


class Arn(NamedTuple):
    partition: str
    service: str
    region: str
    account: str
    resource: str

    @classmethod
    def parse(cls, text: str) -> "Arn":
        return cls(*text.split(":", 5)[1:])


def _key(value: str) -> str:
    if re.fullmatch(rf"{_START}:kms:{_REGION}:\d{{12}}:key/[A-Za-z0-9-]+", value):
        return value
    if re.match(r"(arn:.*:)?alias/aws/", value):
        raise invalid(f"`{value}` is a key that AWS manages, which needs no grant", "remove kmsKey")
    if re.fullmatch(r"(arn:.*:)?alias/.+|(mrk-)?[0-9a-f-]{32,36}", value):
        what = "an alias" if "alias/" in value else "a key's id"
        fix = f"use what `aws kms describe-key --key-id {value} --query KeyMetadata.Arn` prints"
        raise invalid(f"`{value}` is {what}, and an IAM policy matches only the key's own ARN", fix)
    fix = "write it like arn:aws:kms:us-west-2:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"
    raise invalid(f"`{value}` is not the ARN of a KMS key", fix)


def _secret(value: str) -> str:
    start = rf"{_START}:secretsmanager:{_REGION}:\d{{12}}:secret:"
    if re.fullmatch(f"({start})?{_SECRET_NAME}", value):
        return value
    if whole := re.match(f"({start}{_SECRET_NAME}):", value):
        raise invalid(f"`{value}` names a part or version of a secret, and IAM grants all of it", f"write {whole[1]}")
    if value.startswith("arn:"):
        fix = "write it like arn:aws:secretsmanager:us-west-2:111122223333:secret:analytics/db-AbC123"
        raise invalid(f"`{value}` is not the ARN of a Secrets Manager secret in one region and account", fix)
    raise invalid(f"`{value}` is not a secret's name", "use letters, digits and /_+=.@- with * for any text")


def _database(value: str) -> str:
    if re.fullmatch(r"[a-z0-9_-]{1,255}", value):
        return value
    if re.fullmatch(r"[A-Za-z0-9_-]{1,255}", value):
        raise invalid(f"Glue stores `{value}` in lower case, and IAM compares exactly", f"write {value.lower()}")
    fix = "name one whole database of this account and region, without a catalog, table, ARN or wildcard"
    raise invalid(f"`{value}` is not a Glue database's name", fix)


def _own_database(value: str) -> str:
    """Glue takes more names than Hive does, and Iceberg takes 252 characters at most."""
    if re.fullmatch(r"[a-z0-9_]{1,252}", value):
        return value
    if "," in value:
        raise invalid(f"`{value}` is several names in one", f"write them as a list: [{value}]")
    if re.fullmatch(r"[A-Za-z0-9_]{1,252}", value):
        raise invalid(f"Glue stores `{value}` in lower case, and IAM compares exactly", f"write {value.lower()}")
    if re.fullmatch(r"[A-Za-z0-9_-]{1,252}", value):
        message = f"Spark cannot create tables in `{value}`, because the name has a hyphen"
        raise invalid(message, f"write {value.lower().replace('-', '_')}")
    fix = "use 1 to 252 lower-case letters, digits and underscores"
    raise invalid(f"`{value}` is not a name that Spark accepts for a database", fix)


def _name_alone(value: Any) -> Any:
    if isinstance(value, dict):
        fix = "write only the names, like [bronze, silver]; `name` and `access` belong under `databases`"
        raise invalid("an entry of `ownDatabases` is a name, not a mapping", fix)
    return value


Region = Annotated[str, matching(_REGION, "an AWS region", "write it like eu-west-1")]
KeyArn = Annotated[str, AfterValidator(_key), OrOutput]
Secret = Annotated[str, AfterValidator(_secret)]
DatabaseName = Annotated[str, AfterValidator(_database)]
OwnDatabaseName = Annotated[str, AfterValidator(_own_database), BeforeValidator(_name_alone)]
RoleArn = Annotated[
    str,
    matching(
        rf"{_START}:iam::\d{{12}}:role/{_IAM_NAME}",
        "the ARN of one IAM role",
        "write it like arn:aws:iam::111122223333:role/lake-reader (no wildcard, user or assumed-role session)",
    ),
]
PolicyArn = Annotated[
    str,
    matching(
        rf"{_START}:iam::(\d{{12}}|aws):policy/{_IAM_NAME}",
        "the ARN of a managed policy",
        "write it like arn:aws:iam::111122223333:policy/kafka-reader",
    ),
]
