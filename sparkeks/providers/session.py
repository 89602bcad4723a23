"""AWS access for dynamic providers: the stack's region and credentials, whatever the shell says."""

from collections.abc import Mapping
from typing import Any


def session(login: Mapping[str, Any]) -> Any:
    """Return a boto3 session for `Cloud.login`. Refuse credentials of another account than its `account_id`."""
    import boto3
    from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
    from botocore.session import Session

    current = boto3.Session(
        region_name=login["region"],
        profile_name=login.get("profile"),
        aws_access_key_id=login.get("access_key"),
        aws_secret_access_key=login.get("secret_key"),
        aws_session_token=login.get("token"),
    )
    for role in login.get("roles") or ():
        extra = {"RoleSessionName": role.get("sessionName") or "sparkeks"}
        if role.get("externalId"):
            extra["ExternalId"] = role["externalId"]
        # A build or a teardown can outlast one set of temporary credentials.
        fetcher = AssumeRoleCredentialFetcher(current.client, current.get_credentials(), role["roleArn"], extra)
        assumed = Session()
        assumed._credentials = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
        current = boto3.Session(botocore_session=assumed, region_name=login["region"])

    if "account_id" not in login:
        return current
    account = current.client("sts").get_caller_identity()["Account"]
    if account != login["account_id"]:
        raise RuntimeError(
            f"this stack is deployed in AWS account {login['account_id']}, but the credentials belong to {account}; "
            "use credentials for the stack's account, or select a profile with `pulumi config set aws:profile NAME`"
        )
    return current
