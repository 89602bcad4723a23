"""The zones that `up` would choose, and an existing VPC."""

from collections import defaultdict
from ipaddress import IPv4Network

from sparkeks.base import names
from sparkeks.base.findings import UserError
from sparkeks.model.aws.zones import sells, site_zones
from sparkeks.preflight.account import Account, Record, Results, finding, tags

_FILTER_VALUES = 200
_PREFIX_SIZE = 16  # the CNI takes a whole /28 for each node
_FEW_NODES = 32


def _recorded_zones(account: Account) -> list[str]:
    ours = sorted(filter(account.is_ours, account.vpcs), key=lambda vpc: vpc["VpcId"])
    return tags(ours[0]).get(names.ZONES_TAG, "").split() if ours else []


def _subnet_zones(account: Account) -> list[str] | None:
    vpc, subnets = account.vpc, account.named_subnets
    return [subnets[id_]["AvailabilityZone"] for id_ in vpc.node_subnets if id_ in subnets] if vpc else None


def _offerings(account: Account, types: list[str]) -> dict[str, set[str]]:
    sold: dict[str, set[str]] = defaultdict(set)
    for start in range(0, len(types), _FILTER_VALUES):
        some = {"instance-type": types[start : start + _FILTER_VALUES]}
        for offer in account.ec2(
            "describe_instance_type_offerings", "InstanceTypeOfferings", some, LocationType="availability-zone"
        ):
            sold[offer["Location"]].add(offer["InstanceType"])
    return sold


def zones(account: Account) -> Results:
    stack = account.stack
    system_type = stack.settings.cluster.system_nodes.instance_type
    listed = account.client("ec2").describe_availability_zones()["AvailabilityZones"]
    available = {zone["ZoneName"]: zone["ZoneId"] for zone in listed if zone["ZoneType"] == "availability-zone"}
    sold = _offerings(account, sorted({system_type, *(i.name for pool in stack.pools for i in pool.instance_types)}))
    subnet_zones = _subnet_zones(account)
    if subnet_zones is not None and len(set(subnet_zones)) < 2:
        return  # the check of the existing VPC says why
    try:
        chosen, _ = site_zones(stack, available, sold, _recorded_zones(account), subnet_zones)
    except UserError as error:
        yield from error.findings
        return
    yield ", ".join(chosen)
    account.zones = chosen
    for pool in stack.pools:
        selling = [zone for zone in sorted(available) if sells(sold[zone], pool)]
        if not set(selling) & set(chosen):
            message = f"pool {pool.name} cannot launch any node: {', '.join(chosen)} offer none of its instance types"
            elsewhere = f"use one of the zones {', '.join(selling)}" if selling else "use another region"
            fix = f"give the pool other instance families, disable it, or {elsewhere}"
            yield finding("error" if pool.node_class == "driver" else "warning", "offering", message, fix)
        elif without := [zone for zone in chosen if zone not in selling]:
            message = f"the instance types of pool {pool.name} are not offered in {', '.join(without)}"
            yield finding("note", "offering", message)


def _default_route(subnet: str, tables: list[Record]) -> Record | None:
    own = [t for t in tables if any(link.get("SubnetId") == subnet for link in t["Associations"])]
    main = [t for t in tables if any(link.get("Main") for link in t["Associations"])]
    routes = [route for table in own or main for route in table["Routes"] if route.get("State") != "blackhole"]
    return next((route for route in routes if route.get("DestinationCidrBlock") == "0.0.0.0/0"), None)


def existing_vpc(account: Account) -> Results:
    settings = account.stack.settings
    if not (named := account.vpc):
        return
    correct = "correct `network.existingVpc`"
    vpc = next((vpc for vpc in account.vpcs if vpc["VpcId"] == named.id), None)
    if not vpc:
        yield finding("error", "vpc", f"there is no {named.id} in {account.stack.region}", correct)
        return
    for block in (association["CidrBlock"] for association in vpc["CidrBlockAssociationSet"]):
        if not settings.cluster.existing and IPv4Network(block).overlaps(IPv4Network(settings.cluster.service_cidr)):
            message = f"the VPC's range {block} overlaps cluster.serviceCidr"
            yield finding("error", "vpc", message, "set `cluster.serviceCidr` to another private range")
    for key in ("DnsSupport", "DnsHostnames"):
        attribute = account.client("ec2").describe_vpc_attribute(VpcId=named.id, Attribute=f"enable{key}")
        if not attribute[f"Enable{key}"]["Value"]:
            message = f"{named.id} has enable{key} off, so nodes cannot resolve the cluster's private endpoint"
            yield finding("error", "vpc", message, "enable it in the VPC's settings")

    tables = account.ec2("describe_route_tables", "RouteTables", {"vpc-id": [named.id]})
    node_zones = set()
    for id_ in (*named.node_subnets, *named.public_subnets):
        subnet = account.named_subnets.get(id_)
        if not subnet or subnet["VpcId"] != named.id:
            yield finding("error", "subnet", f"there is no {id_} in {named.id}", correct)
            continue
        route = _default_route(id_, tables)
        public = bool(route and route.get("GatewayId", "").startswith("igw-"))
        if id_ in named.node_subnets:
            node_zones.add(subnet["AvailabilityZone"])
            # Karpenter's node classes give no node a public address, whatever the subnet says.
            addressed = bool(subnet.get("MapPublicIpOnLaunch")) and settings.autoscaler != "karpenter"
            yield from _node_subnet(subnet, routed=bool(route), stranded=public and not addressed)
        elif not public:
            yield finding("error", "subnet", f"the public subnet {id_} has no route to an internet gateway", correct)
    if not named.node_subnets:
        message = "all the cluster's subnets are public"
        yield finding("error", "subnet", message, "list private subnets in `network.existingVpc`")
    if len(node_zones) == 1:
        yield finding("error", "subnet", f"all the node subnets are in {min(node_zones)}", "EKS needs two zones")
    yield named.id


def _node_subnet(subnet: Record, *, routed: bool, stranded: bool) -> Results:
    id_, free = subnet["SubnetId"], subnet["AvailableIpAddressCount"]
    if stranded:
        message = (
            f"{id_} routes to an internet gateway, but its nodes would have no public IP address, "
            "and so no internet access"
        )
        yield finding("error", "subnet", message, "use a private subnet behind a NAT gateway")
    elif not routed:
        fix = "route it to a NAT gateway, or use `network.interfaceEndpoints` and `image.mirror`"
        yield finding("warning", "subnet", f"{id_} has no default route, so nodes cannot pull public images", fix)
    if (nodes := free // _PREFIX_SIZE) < _FEW_NODES:
        message = f"{id_} has {free} free IP addresses, enough for {nodes} nodes at most, since each node takes a /28"
        yield finding("warning" if nodes > 1 else "error", "subnet", message, "use larger subnets, such as /20")
