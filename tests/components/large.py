"""Settings of a large company, with names as long as real ones get."""


def sso_members(team: int, count: int = 10, account: str = "123456789012") -> list[str]:
    path = "aws-reserved/sso.amazonaws.com/ap-southeast-2"
    return [
        f"arn:aws:iam::{account}:role/{path}/AWSReservedSSO_DataPlatformEngineers-Team{team:03}-{n:02}_0123456789abcdef"
        for n in range(count)
    ]


def long_grants(count: int) -> list[dict[str, str]]:
    """Each has a bucket and a key of its own, so that little can be merged. Every other one may write."""
    return [
        {
            "name": f"acme-corporation-production-data-lake-curated-us-west-2-zone{n:03}",
            "prefix": f"business-units/customer-analytics/curated/events/source-{n:03}",
            "access": "write" if n % 2 else "read",
            "kmsKey": f"arn:aws:kms:us-west-2:123456789012:key/1234abcd-12ab-34cd-56ef-123456789{n:03}",
        }
        for n in range(count)
    ]


def teams(count: int, members: int = 10) -> dict[str, dict]:
    return {
        f"customer-analytics-and-reporting-team{n:03}": {
            "quota": {"cpu": 8, "memory": "8Gi"},
            "members": sso_members(n, members),
        }
        for n in range(count)
    }
