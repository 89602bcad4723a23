"""Estimates the cost of a plan's resources while no job runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sparkeks.model.catalogue import HOURS_PER_MONTH, Catalogue
from sparkeks.model.platform import Pool
from sparkeks.model.prices import service_prices
from sparkeks.plan.monitor import Planned

# By type: what to call it, and its key in `prices.SERVICES`.
_HOURLY = {
    "aws:eks/cluster:Cluster": ("EKS control plane", "eks"),
    "aws:ec2/natGateway:NatGateway": ("NAT gateway", "nat"),
    "aws:ec2/eip:Eip": ("public IPv4 address", "ipv4"),
    "aws:lb/loadBalancer:LoadBalancer": ("load balancer", "balancer"),
}
_KEY_USD_PER_MONTH = 1.0  # in every region
NOT_COUNTED = "traffic, logs, metrics samples, stored data and images"


@dataclass(frozen=True)
class Cost:
    item: str
    count: int
    usd_per_month: float | None  # None where the catalogue has no price


def idle_costs(resources: Sequence[Planned], catalogue: Catalogue, pools: Sequence[Pool] = ()) -> list[Cost]:
    counts: Counter[tuple[str, float | None]] = Counter()
    templates = {f"<{r.name}.id>": r for r in resources if r.type == "aws:ec2/launchTemplate:LaunchTemplate"}
    for resource in resources:
        for item, each, count in _charges(resource, templates, catalogue):
            counts[item, each] += count
    for pool in pools:
        if warm := pool.warm:
            hourly, item = warm.instance.usd_per_hour, f"warm node {warm.instance.name}"
            if "spot" in pool.capacity:
                hourly = warm.instance.spot_usd_per_hour or hourly
                item += ", at the spot price" if warm.instance.spot_usd_per_hour else ", at the on-demand price"
            counts[item, hourly and hourly * HOURS_PER_MONTH] += warm.nodes
            counts["gp3 GiB", service_prices(catalogue)["gp3"]] += warm.nodes * pool.disk_gib
    costs = (Cost(item, n, each and round(each * n, 2)) for (item, each), n in counts.items() if n)
    return sorted(costs, key=lambda cost: -(cost.usd_per_month or 0))


def total(costs: Sequence[Cost]) -> float:
    return round(sum(cost.usd_per_month or 0 for cost in costs), 2)


def _charges(
    resource: Planned, templates: Mapping[str, Planned], catalogue: Catalogue
) -> Iterator[tuple[str, float | None, int]]:
    inputs, prices = resource.inputs, service_prices(catalogue)
    if resource.type in _HOURLY:
        item, service = _HOURLY[resource.type]
        yield item, prices[service] * HOURS_PER_MONTH, 1
    if resource.type == "aws:kms/key:Key":
        yield "KMS key", _KEY_USD_PER_MONTH, 1
    if resource.type == "aws:lb/loadBalancer:LoadBalancer" and not inputs.get("internal"):
        yield "public IPv4 address", prices["ipv4"] * HOURS_PER_MONTH, len(inputs.get("subnets", ()))
    if inputs.get("vpcEndpointType") == "Interface":
        yield "interface endpoint, each zone", prices["endpoint"] * HOURS_PER_MONTH, len(inputs.get("subnetIds", ()))
    if resource.type == "aws:eks/nodeGroup:NodeGroup":
        count, name = inputs["scalingConfig"]["minSize"], inputs.get("instanceTypes", ["t3.medium"])[0]
        hourly = catalogue.types[name].usd_per_hour if name in catalogue.types else None
        yield f"node {name}", hourly and hourly * HOURS_PER_MONTH, count
        if template := templates.get(inputs.get("launchTemplate", {}).get("id")):
            for disk in template.inputs.get("blockDeviceMappings", ()):
                yield "gp3 GiB", prices["gp3"], count * disk["ebs"]["volumeSize"]
