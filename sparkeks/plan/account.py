"""A simulated AWS account that answers the program's lookups. It holds only what the stack says that it holds."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pulumi import _types

from sparkeks.base import names
from sparkeks.model import pins
from sparkeks.model.stack import Stack

ACCOUNT_ID = "000000000000"
_DNS_SUFFIXES = {"aws-cn": "amazonaws.com.cn", "aws-eusc": "amazonaws.eu"}
_CLUSTER_VPC = "<the cluster's VPC>"

Answer = Callable[[Mapping[str, Any]], dict[str, Any]]


@dataclass
class Seen:
    """The VPC and subnets that the program has created or looked up so far."""

    vpc_id: str = _CLUSTER_VPC
    # By id: the zone of each subnet that it has created, and None for one that it has only asked about.
    subnets: dict[str, str | None] = field(default_factory=dict)


def answers(region: str, stack: Stack | None, seen: Seen) -> dict[str, Answer]:
    """Return the function that answers each lookup, by the lookup's name."""
    network, partition = stack and stack.settings.network, names.partition(region)
    vpc = network and network.existing_vpc
    named = () if not network or isinstance(network.zones, int) else network.zones
    zones = sorted({*named, *(f"{region}{letter}" for letter in "abcdef")})
    of_cluster = [f"<the cluster's subnet {index + 1}>" for index in range(network.zone_count if network else 2)]
    vpc_id = vpc.id if vpc else _CLUSTER_VPC

    def offerings(args: Mapping[str, Any]) -> dict[str, Any]:
        types = args["filters"][0]["values"]
        return {"instanceTypes": list(types) * len(zones), "locations": [zone for zone in zones for _ in types]}

    def network_of(args: Mapping[str, Any]) -> dict[str, Any]:
        seen.vpc_id = args.get("id", "<getVpc.id>")
        return {"id": seen.vpc_id, "cidrBlockAssociations": [{"cidrBlock": "<the VPC's range>"}]}

    def subnet(args: Mapping[str, Any]) -> dict[str, Any]:
        """Describe a subnet. Subnets whose zone is unknown get the zones in turn."""
        id_, choices = args.get("id", "<getSubnet.id>"), named or zones
        zone = seen.subnets.setdefault(id_, None) or choices[list(seen.subnets).index(id_) % len(choices)]
        return {"id": id_, "vpcId": seen.vpc_id, "availabilityZone": zone}

    def cluster(args: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "name": args["name"],
            "version": pins.KUBERNETES,
            "endpoint": "<the cluster's endpoint>",
            "certificateAuthorities": [{"data": "<the cluster's certificate>"}],
            "kubernetesNetworkConfigs": [{"serviceIpv4Cidr": "<the cluster's range of Services>"}],
            "vpcConfig": {"vpcId": vpc_id, "subnetIds": of_cluster, "clusterSecurityGroupId": "<the cluster's group>"},
        }

    return {
        "getPartition": lambda _: {"partition": partition, "dnsSuffix": _DNS_SUFFIXES.get(partition, "amazonaws.com")},
        "getCallerIdentity": lambda _: {
            "accountId": ACCOUNT_ID,
            "arn": f"arn:{partition}:sts::{ACCOUNT_ID}:assumed-role/deployer/session",
        },
        "getRegion": lambda _: {"region": region, "name": region},
        "getAvailabilityZones": lambda _: {"names": zones, "zoneIds": zones},
        "getInstanceTypeOfferings": offerings,
        "getVpcs": lambda _: {"ids": []},
        "getVpc": network_of,
        "getSubnet": subnet,
        "getClusters": lambda _: {"names": [stack.existing.name] if stack and stack.existing else []},
        "getCluster": cluster,
        "getNodeGroups": lambda _: {"names": []},
        "getAddonVersion": lambda args: {"version": f"<default for {args['kubernetesVersion']}>"},
        "getParameter": lambda args: {"value": f"<{args['name']}>"},
    }


def placeholders(token: str) -> dict[str, Any]:
    """Return a placeholder for each text result of a lookup that has no answer, such as `aws:ec2/getAmi:getAmi`."""
    package, path, function = token.split(":")
    if package != "aws":
        return {}
    module = path.partition("/")[0].replace("lambda", "lambda_")
    sdk = importlib.import_module("pulumi_aws" if module == "index" else f"pulumi_aws.{module}")
    result = getattr(sdk, f"G{function[1:]}Result", None)
    kinds = _types.output_type_types(result) if result else {}
    return {name: f"<{function}.{name}>" for name, kind in kinds.items() if kind is str}
