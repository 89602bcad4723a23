"""Reads from the AWS account for the checks, with caching and pagination."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from botocore.config import Config
from botocore.exceptions import ClientError

from sparkeks.base import names
from sparkeks.base.findings import Finding, Severity
from sparkeks.model.aws.login import stack_login
from sparkeks.model.deferred import is_deferred
from sparkeks.model.settings import ExistingVpc
from sparkeks.model.stack import Stack
from sparkeks.providers.session import session

Record = dict[str, Any]
# A check yields a finding for each problem, and a short text for each thing that is in order.
Results = Iterator[Finding | str]

_CONFIG = Config(connect_timeout=10, retries={"mode": "standard", "max_attempts": 3})


def finding(severity: Severity, code: str, message: str, fix: str = "") -> Finding:
    return Finding(None, None, severity, code, message, fix)


def error_code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))


def if_exists(call: Callable[..., Record], missing: str, /, **request: Any) -> Record | None:
    """Return the response to a call, or None if AWS answers with the error code `missing`."""
    try:
        return call(**request)
    except ClientError as error:
        if error_code(error) != missing:
            raise
        return None


def tags(resource: Record) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in resource.get("Tags") or ()}


class Account:
    """The AWS account, read with the stack's region and profile whatever the shell's environment says."""

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.zones: list[str] = []  # once the check of the zones has chosen them
        self._clients: dict[tuple[str, str | None], Any] = {}

    @cached_property
    def _session(self) -> Any:
        return session(stack_login(self.stack.region, self.stack.aws))

    def client(self, service: str, region: str | None = None) -> Any:
        if (service, region) not in self._clients:
            self._clients[service, region] = self._session.client(service, region_name=region, config=_CONFIG)
        return self._clients[service, region]

    def every(self, service: str, operation: str, path: str, **request: Any) -> list[Record]:
        return list(self.client(service).get_paginator(operation).paginate(**request).search(f"{path} || `[]`"))

    def ec2(self, operation: str, path: str, filters: dict[str, list[str]], **request: Any) -> list[Record]:
        listed = [{"Name": name, "Values": values} for name, values in filters.items()]
        return self.every("ec2", operation, path, Filters=listed, **request)

    def is_ours(self, resource: Record) -> bool:
        """Say whether an earlier `up` of this stack created the resource, which then needs no further quota."""
        return tags(resource).get(names.CLUSTER_TAG) == self.stack.cluster_name

    def quota(self, service: str, code: str) -> int:
        quotas, which = self.client("service-quotas"), {"ServiceCode": service, "QuotaCode": code}
        own = if_exists(quotas.get_service_quota, "NoSuchResourceException", **which)
        # Service Quotas holds no value of the account's own for some quotas.
        return int((own or quotas.get_aws_default_service_quota(**which))["Quota"]["Value"])

    @cached_property
    def identity(self) -> Record:
        return dict(self.client("sts").get_caller_identity())

    @cached_property
    def cluster(self) -> Record | None:
        found = if_exists(self.client("eks").describe_cluster, "ResourceNotFoundException", name=self.stack.eks_name)
        return found["cluster"] if found else None

    @property
    def kubernetes_version(self) -> str:
        return self.cluster["version"] if self.stack.existing and self.cluster else self.stack.settings.cluster.version

    @cached_property
    def vpc(self) -> ExistingVpc | None:
        """The VPC that the stack names, or else an existing cluster's, with the subnets that `pulumi up` would use."""
        if (named := self.stack.settings.network.existing_vpc) or not (self.stack.existing and self.cluster):
            # One that the same program creates is not there to check.
            return None if is_deferred(named) else named
        config = self.cluster["resourcesVpcConfig"]
        subnets = self.ec2("describe_subnets", "Subnets", {"subnet-id": config["subnetIds"]})
        private = sorted(subnet["SubnetId"] for subnet in subnets if not subnet.get("MapPublicIpOnLaunch"))
        return ExistingVpc.model_construct(id=config["vpcId"], node_subnets=tuple(private))

    @cached_property
    def vpcs(self) -> list[Record]:
        return self.ec2("describe_vpcs", "Vpcs", {})

    @cached_property
    def named_subnets(self) -> dict[str, Record]:
        """The subnets of `vpc` that exist in the account, by id."""
        vpc = self.vpc
        wanted = {"subnet-id": [*vpc.node_subnets, *vpc.public_subnets]} if vpc else None
        return {s["SubnetId"]: s for s in self.ec2("describe_subnets", "Subnets", wanted)} if wanted else {}
