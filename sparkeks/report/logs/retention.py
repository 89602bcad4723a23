"""How long the bucket keeps event logs."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime

from sparkeks.report.logs.folder import Folder

_EXPIRY = re.compile(r'expiry-date="([^"]+)"')
_ROLLED = "eventlog_v2_"


def kept_days(folder: Folder) -> int | None:
    """Return how many days the logs are kept, or None if they do not expire or the user may not find out."""
    for ask in (_from_a_log, _from_the_rules):
        with suppress(folder.s3.exceptions.ClientError, ValueError):
            if days := ask(folder):
                return days
    return None


def _from_a_log(folder: Folder) -> int | None:
    """Read the retention from an object's expiry date, since a team's members may not read the lifecycle rules."""
    files = (log.files[0] for log in folder.logs)
    if not (file := next((file for file in files if file.name.startswith((_ROLLED, "spark-"))), None)):
        return None
    head = folder.s3.head_object(Bucket=folder.bucket, Key=f"{folder.prefix}/{file.name}")
    if not (expiry := _EXPIRY.search(head.get("Expiration", ""))):
        return None
    # The date is rounded up to the next midnight.
    return int((parsedate_to_datetime(expiry[1]) - head["LastModified"]).days)


def _from_the_rules(folder: Folder) -> int | None:
    rules = folder.s3.get_bucket_lifecycle_configuration(Bucket=folder.bucket)["Rules"]
    days = (
        int(rule["Expiration"]["Days"])
        for rule in rules
        if rule["Status"] == "Enabled"
        and "Days" in rule.get("Expiration", {})
        and set(scope := rule.get("Filter", {"Prefix": rule.get("Prefix", "")})) <= {"Prefix"}
        and f"{folder.prefix}/{_ROLLED}".startswith(scope.get("Prefix", ""))
    )
    return min(days, default=None)
