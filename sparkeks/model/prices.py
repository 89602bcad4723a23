"""What the parts of a stack other than instances cost, and how to say whose prices a figure uses."""

from typing import NamedTuple

from sparkeks.model.catalogue import Catalogue


class Service(NamedTuple):
    usd: float  # AWS's list price for us-east-1, of 2026-07-20
    # How the Price List API knows it.
    code: str
    usage_type: str  # without the region's prefix
    family: str | None = None


# An hour, but gp3 a GiB-month.
SERVICES = {
    "eks": Service(0.10, "AmazonEKS", "AmazonEKS-Hours:perCluster"),
    "nat": Service(0.045, "AmazonEC2", "NatGateway-Hours", "NAT Gateway"),
    "ipv4": Service(0.005, "AmazonVPC", "PublicIPv4:InUseAddress"),
    "endpoint": Service(0.01, "AmazonVPC", "VpcEndpoint-Hours"),
    "balancer": Service(0.0225, "AWSELB", "LoadBalancerUsage", "Load Balancer-Network"),
    "gp3": Service(0.08, "AmazonEC2", "EBS:VolumeUsage.gp3", "Storage"),
}


def service_prices(catalogue: Catalogue) -> dict[str, float]:
    fetched = catalogue.regions.get(catalogue.prices_region)
    return {name: service.usd for name, service in SERVICES.items()} | dict(fetched.services if fetched else {})


def other_region(prices_region: str, region: str | None) -> str:
    """Return what to add to a figure that is not at its own region's prices."""
    return "" if region in (None, prices_region) else f" (`sparkeks catalogue` fetches those of {region})"
