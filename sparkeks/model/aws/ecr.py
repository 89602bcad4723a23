"""Permissions on private ECR registries that hold a stack's mirror or base images."""

import re

from sparkeks.model.aws.iam import Scope, Statement, allow

PRIVATE_REGISTRY = re.compile(r"(?P<account>\d{12})\.dkr\.ecr\.(?P<region>[a-z0-9-]+)\.[a-z0-9.-]+")
# A pull-through cache creates the repository and imports the image with the rights of whoever pulls first.
FIRST_PULL = ["ecr:BatchImportUpstreamImage", "ecr:CreateRepository"]


def repository_arn(scope: Scope, image: str) -> str | None:
    """Return the ARN of the image's repository, or None if the image is not in a private ECR registry."""
    host, _, path = image.partition("/")
    if not (ecr := PRIVATE_REGISTRY.fullmatch(host)):
        return None
    return f"arn:{scope.partition}:ecr:{ecr['region']}:{ecr['account']}:repository/{re.split('[:@]', path)[0]}"


def mirror_statements(scope: Scope, mirror: str | None) -> list[Statement]:
    """Let nodes create repositories in a pull-through cache. AWS's managed policy only lets them pull."""
    repositories = mirror and repository_arn(scope, f"{mirror.rstrip('/')}/*")
    return [allow("PullThroughCache", FIRST_PULL, [repositories])] if repositories else []
