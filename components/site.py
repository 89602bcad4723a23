"""Looks up where a stack goes: its zones, and the instance types that each offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pulumi
import pulumi_aws as aws

from sparkeks.base.findings import UserError
from sparkeks.base.names import CLUSTER_TAG, ZONES_TAG
from sparkeks.model.aws.zones import site_zones
from sparkeks.model.deferred import is_deferred
from sparkeks.model.settings import ExistingVpc
from sparkeks.model.stack import Stack

from .context import refusal, resolved, resolved_list

# The most values that one EC2 call's filters take.
FILTER_VALUES = 200


@dataclass(frozen=True)
class Site:
    zones: Sequence[str]
    # The pools' instance types that each zone offers.
    offerings: Mapping[str, Sequence[str]]
    # For an existing VPC: its ranges, and its node subnets by zone.
    vpc_cidrs: Sequence[str] = ()
    subnets: Mapping[str, Sequence[str]] | None = None
    # The whole site, where the VPC or its subnets are Outputs. The fields above then cover only `network.zones`.
    pending: "pulumi.Output[Site] | None" = None

    def when_known(self, read: "Callable[[Site], Any]") -> pulumi.Output[Any]:
        if self.pending is None:
            return pulumi.Output.from_input(read(self))
        return self.pending.apply(read)


def find_site(stack: Stack, parent: pulumi.Resource | None = None) -> Site:
    network, vpc = stack.settings.network, stack.settings.network.existing_vpc
    if not (vpc and is_deferred((vpc.id, vpc.node_subnets, vpc.public_subnets))):
        return _look_up(stack, parent)
    named = [] if isinstance(network.zones, int) else sorted(network.zones)

    def look_up(ids: dict[str, Any]) -> Site:
        known = ExistingVpc.model_construct(
            id=ids["vpc"], node_subnets=tuple(ids["nodes"]), public_subnets=tuple(ids["public"])
        )
        site = _look_up(in_vpc(stack, known), parent)
        if named and named != list(site.zones):
            message = f"network.zones names {', '.join(named)}, but the node subnets are in {', '.join(site.zones)}"
            raise refusal(message, "make them agree")
        return site

    ids = pulumi.Output.all(
        vpc=resolved(vpc.id), nodes=resolved_list(vpc.node_subnets), public=resolved_list(vpc.public_subnets)
    )
    sold = _offerings(
        {i.name for pool in stack.pools for i in pool.instance_types}, pulumi.InvokeOptions(parent=parent)
    )
    return Site(named, {zone: sorted(sold.get(zone, ())) for zone in named}, pending=ids.apply(look_up))


def in_vpc(stack: Stack, vpc: ExistingVpc) -> Stack:
    network = stack.settings.network.model_copy(update={"existing_vpc": vpc})
    return replace(stack, settings=stack.settings.model_copy(update={"network": network}))


def _look_up(stack: Stack, parent: pulumi.Resource | None) -> Site:
    opts = pulumi.InvokeOptions(parent=parent)
    network, system_type = stack.settings.network, stack.settings.cluster.system_nodes.instance_type
    listed = aws.get_availability_zones(filters=[{"name": "zone-type", "values": ["availability-zone"]}], opts=opts)
    available = dict(zip(listed.names, listed.zone_ids, strict=True))
    sold = _offerings({system_type, *(i.name for pool in stack.pools for i in pool.instance_types)}, opts)

    vpc = aws.ec2.get_vpc(id=network.existing_vpc.id, opts=opts) if network.existing_vpc else None
    subnets = _subnets_by_zone(network.existing_vpc, opts) if network.existing_vpc else None
    recorded = [] if subnets else _recorded_zones(stack.cluster_name, opts)
    try:
        zones, unsold = site_zones(stack, available, sold, recorded, sorted(subnets) if subnets else None)
    except UserError as error:
        raise refusal(error.findings[0].message, error.findings[0].fix) from None
    for name in unsold:
        pulumi.log.warn(f"pool {name} can start no node: {', '.join(zones)} offer none of its instance types", parent)
    offerings = {zone: sorted(sold.get(zone, ())) for zone in zones}
    cidrs = sorted(block.cidr_block for block in vpc.cidr_block_associations) if vpc else ()
    return Site(zones, offerings, vpc_cidrs=cidrs, subnets=subnets)


def _offerings(types: set[str], opts: pulumi.InvokeOptions) -> dict[str, set[str]]:
    sold: dict[str, set[str]] = {}
    for start in range(0, len(types), FILTER_VALUES):
        found = aws.ec2.get_instance_type_offerings(
            location_type="availability-zone",
            filters=[{"name": "instance-type", "values": sorted(types)[start : start + FILTER_VALUES]}],
            opts=opts,
        )
        for zone, name in zip(found.locations or (), found.instance_types or (), strict=True):
            sold.setdefault(zone, set()).add(name)
    return sold


def _recorded_zones(cluster_name: str, opts: pulumi.InvokeOptions) -> list[str]:
    ids = aws.ec2.get_vpcs(tags={CLUSTER_TAG: cluster_name}, opts=opts).ids
    return aws.ec2.get_vpc(id=min(ids), opts=opts).tags.get(ZONES_TAG, "").split() if ids else []


def _subnets_by_zone(vpc: ExistingVpc, opts: pulumi.InvokeOptions) -> dict[str, list[str]]:
    subnets: dict[str, list[str]] = {}
    for id_ in (*vpc.node_subnets, *vpc.public_subnets):
        subnet = aws.ec2.get_subnet(id=id_, opts=opts)
        if subnet.vpc_id != vpc.id:
            raise refusal(f"{id_} belongs to {subnet.vpc_id}, not to {vpc.id}", "correct `network.existingVpc`")
        if id_ in vpc.node_subnets:
            subnets.setdefault(subnet.availability_zone, []).append(id_)
    return subnets
