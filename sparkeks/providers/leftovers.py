"""Finds and removes what controllers made in AWS for one cluster. Only that cluster's ownership tags count."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sparkeks.model.aws.storage_class import KEEP_TAG, SCRATCH_TAG

LIVE_STATES = ["pending", "running", "shutting-down", "stopping", "stopped"]
# The most that one DescribeTags call takes.
TAG_BATCH = 20


@dataclass(frozen=True)
class Leftover:
    kind: str
    id: str
    remove: Callable[[], object]

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


Finder = Callable[[], Iterator[Leftover]]


class Leftovers:
    def __init__(self, session: Any, cluster: str, shared: bool = False) -> None:
        """On a `shared` cluster, `cluster` is the value of our own tag, and the cluster's tags do not count."""
        from botocore.config import Config

        config = Config(retries={"mode": "standard", "max_attempts": 8})
        self.ec2, self.elb, self.elbv2 = (session.client(name, config=config) for name in ("ec2", "elb", "elbv2"))
        self.cluster = cluster
        self.owned = (SCRATCH_TAG, cluster) if shared else (f"kubernetes.io/cluster/{cluster}", "owned")
        self.balanced = ("elbv2.k8s.aws/cluster", cluster)

    def instances(self) -> Iterator[Leftover]:
        live = {"Name": "instance-state-name", "Values": LIVE_STATES}
        for item in self._tagged("describe_instances", "Reservations[].Instances[]", [self.owned], live):
            # EKS ends a node group's instances itself, and would replace one that we ended.
            if "eks:nodegroup-name" not in _tags(item):
                id_ = item["InstanceId"]
                yield Leftover("instance", id_, partial(self.ec2.terminate_instances, InstanceIds=[id_]))

    def volumes(self) -> Iterator[Leftover]:
        for item in self._volumes():
            # An attached volume goes with its instance, or turns up here once that has ended.
            if not _is_kept(item) and item["State"] in ("creating", "available", "error"):
                id_ = item["VolumeId"]
                yield Leftover("volume", id_, partial(self.ec2.delete_volume, VolumeId=id_))

    def kept_volumes(self) -> list[str]:
        return [item["VolumeId"] for item in self._volumes() if _is_kept(item)]

    def load_balancers(self) -> Iterator[Leftover]:
        for arn in self._ours_v2("describe_load_balancers", "LoadBalancers[].LoadBalancerArn"):
            yield Leftover("load balancer", arn, partial(self.elbv2.delete_load_balancer, LoadBalancerArn=arn))
        # A LoadBalancer Service that names no controller gets a classic balancer from EKS.
        names = _search(self.elb, "describe_load_balancers", "LoadBalancerDescriptions[].LoadBalancerName")
        for name in self._ours(self.elb, names, "LoadBalancerNames", "LoadBalancerName"):
            yield Leftover("load balancer", name, partial(self.elb.delete_load_balancer, LoadBalancerName=name))

    def target_groups(self) -> Iterator[Leftover]:
        for arn in self._ours_v2("describe_target_groups", "TargetGroups[].TargetGroupArn"):
            yield Leftover("target group", arn, partial(self.elbv2.delete_target_group, TargetGroupArn=arn))

    def network_interfaces(self) -> Iterator[Leftover]:
        tags = [self.owned, ("cluster.k8s.amazonaws.com/name", self.cluster)]
        for item in self._tagged("describe_network_interfaces", "NetworkInterfaces[]", tags):
            id_ = item["NetworkInterfaceId"]
            yield Leftover("network interface", id_, partial(self.ec2.delete_network_interface, NetworkInterfaceId=id_))

    def security_groups(self) -> Iterator[Leftover]:
        # EKS leaves its own group behind when a stray interface still uses it.
        for item in self._tagged("describe_security_groups", "SecurityGroups[]", [self.owned, self.balanced]):
            id_ = item["GroupId"]
            yield Leftover("security group", id_, partial(self.ec2.delete_security_group, GroupId=id_))

    def launch_templates(self) -> Iterator[Leftover]:
        for item in self._tagged("describe_launch_templates", "LaunchTemplates[]", [self.owned]):
            id_ = item["LaunchTemplateId"]
            yield Leftover("launch template", id_, partial(self.ec2.delete_launch_template, LaunchTemplateId=id_))

    def _volumes(self) -> Iterator[dict[str, Any]]:
        return self._tagged("describe_volumes", "Volumes[]", [self.owned, (SCRATCH_TAG, self.cluster)])

    def _tagged(
        self, call: str, path: str, tags: Sequence[tuple[str, str]], *filters: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """Yield each EC2 resource that has any of the tags, once."""
        for index, (key, value) in enumerate(tags):
            for item in _search(self.ec2, call, path, Filters=[{"Name": f"tag:{key}", "Values": [value]}, *filters]):
                found = _tags(item).items()
                if (key, value) in found and not any(earlier in found for earlier in tags[:index]):
                    yield item

    def _ours_v2(self, call: str, path: str) -> Iterator[str]:
        return self._ours(self.elbv2, _search(self.elbv2, call, path), "ResourceArns", "ResourceArn")

    def _ours(self, client: Any, ids: Sequence[str], argument: str, field: str) -> Iterator[str]:
        from botocore.exceptions import ClientError

        for start in range(0, len(ids), TAG_BATCH):
            batch = ids[start : start + TAG_BATCH]
            try:
                descriptions = client.describe_tags(**{argument: batch})["TagDescriptions"]
            except ClientError as error:
                if "NotFound" not in error.response["Error"]["Code"]:
                    raise
                # One that was deleted since the listing fails its whole batch.
                if len(batch) > 1:
                    for id_ in batch:
                        yield from self._ours(client, [id_], argument, field)
                continue
            yield from (item[field] for item in descriptions if {self.owned, self.balanced} & _tags(item).items())


def remove_all(finders: Sequence[Finder], timeout_s: float, pause_s: float = 10) -> list[str]:
    """Remove what the finders find until they find nothing. Return what is left, each with AWS's reason."""
    from botocore.exceptions import ClientError

    deadline = time.monotonic() + timeout_s
    reasons: dict[str, str] = {}
    tried: set[str] = set()
    while found := [leftover for find in finders for leftover in find()]:
        if tried.issuperset(map(str, found)):
            if time.monotonic() >= deadline:
                return [f"{leftover}: {reasons[str(leftover)]}" for leftover in found]
            time.sleep(pause_s)
        for leftover in found:
            tried.add(str(leftover))
            try:
                leftover.remove()
                reasons[str(leftover)] = "AWS accepted the request but has not finished"
            except ClientError as error:
                # Often only "in use" by another leftover, which the next round has removed.
                reasons[str(leftover)] = "{Code}: {Message}".format_map({"Message": "", **error.response["Error"]})
        if time.monotonic() >= deadline + pause_s:
            # Something keeps making new ones.
            return [f"{left}: {reasons.get(str(left), 'just created')}" for find in finders for left in find()]
    return []


def _search(client: Any, call: str, path: str, **arguments: Any) -> list[Any]:
    return [item for item in client.get_paginator(call).paginate(**arguments).search(path) if item is not None]


def _tags(item: dict[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in item.get("Tags") or item.get("TagSet") or ()}


def _is_kept(volume: dict[str, Any]) -> bool:
    """Say whether to keep a volume. One from another storage class may be data: AWS cannot see its reclaim policy."""
    tags = _tags(volume)
    return KEEP_TAG in tags or ("kubernetes.io/created-for/pv/name" in tags and SCRATCH_TAG not in tags)
