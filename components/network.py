"""The VPC: a new one, or the parts of an existing one that the platform uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pulumi
import pulumi_aws as aws

from sparkeks.base.names import ZONES_TAG
from sparkeks.model.aws.subnets import split
from sparkeks.model.settings import ExistingVpc, NetworkSettings

from .context import Cloud, resolved, resolved_list
from .site import Site

Ids = pulumi.Input[Sequence[pulumi.Input[str]]]


@dataclass(frozen=True)
class NetworkArgs:
    cloud: Cloud
    settings: NetworkSettings
    site: Site


@dataclass(frozen=True)
class NetworkRef:
    """All that a cluster needs of a network. Build one in place of a `Network` to use a VPC of your own."""

    vpc_id: pulumi.Input[str]
    # The ranges that may call the cluster's private endpoint.
    cidrs: Ids
    # For the control plane, in at least two zones.
    private_subnet_ids: Ids
    all_node_subnet_ids: Ids
    # `Network` describes these two.
    base: Sequence[pulumi.CustomResource] = ()
    egress: Sequence[pulumi.CustomResource] = ()


class Network(pulumi.ComponentResource):
    """A VPC and its subnets. The lists of ids are Outputs only if the settings give the VPC or subnets as Outputs."""

    vpc_id: pulumi.Input[str]
    cidrs: Ids
    public_subnet_ids: Ids
    # One for each zone.
    private_subnet_ids: Ids
    node_subnet_ids: dict[str, Ids]
    all_node_subnet_ids: Ids
    # The resources that a stray network interface or load balancer would keep from being deleted.
    base: list[pulumi.CustomResource]
    # The resources through which nodes reach AWS. They are slow to create, so the control plane does not wait for them.
    egress: list[pulumi.CustomResource]

    def __init__(self, name: str, args: NetworkArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:Network", name, None, opts)
        self._prefix, self._cloud, self._child = name, args.cloud, pulumi.ResourceOptions(parent=self)
        self.base, self.egress = [], []
        if existing := args.settings.existing_vpc:
            self._use(existing, args.site)
        else:
            self._create(args.settings, list(args.site.zones))
        if args.settings.interface_endpoints:
            self._interface_endpoints(args.settings)
        self.register_outputs({"vpcId": self.vpc_id})

    def _use(self, vpc: ExistingVpc, site: Site) -> None:
        if site.pending is None:
            self.vpc_id, self.cidrs, self.public_subnet_ids = vpc.id, list(site.vpc_cidrs), list(vpc.public_subnets)
            self.node_subnet_ids = {zone: _in_zone(zone, site) for zone in sorted(site.subnets or {})}
            self.private_subnet_ids, self.all_node_subnet_ids = _one_in_each_zone(site), _in_all_zones(site)
            return
        self.vpc_id, self.public_subnet_ids = resolved(vpc.id), resolved_list(vpc.public_subnets)
        self.cidrs = site.when_known(lambda known: list(known.vpc_cidrs))
        self.node_subnet_ids = {zone: site.when_known(partial(_in_zone, zone)) for zone in site.zones}
        self.private_subnet_ids = site.when_known(_one_in_each_zone)
        self.all_node_subnet_ids = site.when_known(_in_all_zones)

    def _create(self, settings: NetworkSettings, zones: list[str]) -> None:
        name, cloud, child = self._prefix, self._cloud, self._child
        vpc = aws.ec2.Vpc(
            name,
            cidr_block=settings.cidr,
            enable_dns_hostnames=True,
            enable_dns_support=True,
            tags={**cloud.named("vpc"), ZONES_TAG: " ".join(zones)},
            opts=child,
        )
        self.vpc_id, self.cidrs = vpc.id, [settings.cidr, settings.node_cidr]
        secondary = aws.ec2.VpcIpv4CidrBlockAssociation(
            f"{name}-nodes", vpc_id=vpc.id, cidr_block=settings.node_cidr, opts=child
        )
        gateway = aws.ec2.InternetGateway(name, vpc_id=vpc.id, tags=cloud.named("internet"), opts=child)
        self.base += [secondary, gateway]
        public_table = self._route_table("public")
        internet = self._default_route("public", public_table, gateway_id=gateway.id)

        subnets: list[tuple[aws.ec2.Subnet, aws.ec2.Subnet, aws.ec2.Subnet]] = []
        nats: list[aws.ec2.NatGateway] = []
        tables = []
        by_zone = zip(zones, split(settings.cidr, settings.node_cidr, len(zones)), strict=True)
        for index, (zone, ranges) in enumerate(by_zone):
            table = self._route_table(f"private-{index}")
            public = self._subnet(f"public-{index}", vpc.id, zone, ranges.public, public_table, "elb")
            private = self._subnet(f"private-{index}", vpc.id, zone, ranges.private, table, "internal-elb")
            nodes = self._subnet(f"nodes-{index}", secondary.vpc_id, zone, ranges.nodes, table)
            if not nats or settings.nat_gateways == "per-zone":
                nats.append(self._nat(f"nat-{index}", public, internet))
            self._default_route(f"private-{index}", table, nat_gateway_id=nats[-1].id)
            tables.append(table)
            subnets.append((public, private, nodes))
        public_ids, private_ids, node_ids = ([subnet.id for subnet in kind] for kind in zip(*subnets, strict=True))
        self.public_subnet_ids, self.private_subnet_ids = public_ids, private_ids
        self.all_node_subnet_ids = node_ids
        self.node_subnet_ids = {zone: [id_] for zone, id_ in zip(zones, node_ids, strict=True)}

        # This endpoint is free, and avoids the NAT gateway's charge for job data and image layers.
        s3 = aws.ec2.VpcEndpoint(
            f"{name}-s3-gateway",
            vpc_id=vpc.id,
            service_name=f"com.amazonaws.{cloud.region}.s3",
            vpc_endpoint_type="Gateway",
            route_table_ids=[table.id for table in tables],
            tags=cloud.named("s3"),
            opts=child,
        )
        self.egress += [*nats, s3]

    def _route_table(self, part: str) -> aws.ec2.RouteTable:
        tags = self._cloud.named(part)
        return aws.ec2.RouteTable(f"{self._prefix}-{part}", vpc_id=self.vpc_id, tags=tags, opts=self._child)

    def _default_route(
        self,
        part: str,
        table: aws.ec2.RouteTable,
        gateway_id: pulumi.Input[str] | None = None,
        nat_gateway_id: pulumi.Input[str] | None = None,
    ) -> aws.ec2.Route:
        route = aws.ec2.Route(
            f"{self._prefix}-{part}",
            route_table_id=table.id,
            destination_cidr_block="0.0.0.0/0",
            gateway_id=gateway_id,
            nat_gateway_id=nat_gateway_id,
            opts=self._child,
        )
        self.egress.append(route)
        return route

    def _subnet(
        self, part: str, vpc_id: pulumi.Input[str], zone: str, cidr: str, table: aws.ec2.RouteTable, role: str = ""
    ) -> aws.ec2.Subnet:
        name = f"{self._prefix}-{part}"
        tags = self._cloud.named(part) | ({f"kubernetes.io/role/{role}": "1"} if role else {})
        subnet = aws.ec2.Subnet(
            name, vpc_id=vpc_id, availability_zone=zone, cidr_block=cidr, tags=tags, opts=self._child
        )
        self.base.append(subnet)
        self.egress.append(
            aws.ec2.RouteTableAssociation(name, subnet_id=subnet.id, route_table_id=table.id, opts=self._child)
        )
        return subnet

    def _nat(self, part: str, subnet: aws.ec2.Subnet, internet: aws.ec2.Route) -> aws.ec2.NatGateway:
        name, tags = f"{self._prefix}-{part}", self._cloud.named(part)
        # The internet gateway cannot be detached while a public address is mapped.
        opts = pulumi.ResourceOptions(parent=self, depends_on=[internet])
        address = aws.ec2.Eip(name, domain="vpc", tags=tags, opts=opts)
        return aws.ec2.NatGateway(name, subnet_id=subnet.id, allocation_id=address.id, tags=tags, opts=opts)

    def _interface_endpoints(self, settings: NetworkSettings) -> None:
        name, cloud = self._prefix, self._cloud
        group = aws.ec2.SecurityGroup(
            f"{name}-endpoints",
            name_prefix=f"eks-{cloud.cluster_name}-endpoints-",
            description="HTTPS from the VPC to its interface endpoints",
            vpc_id=self.vpc_id,
            ingress=[{"protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_blocks": self.cidrs}],
            tags=cloud.named("endpoints"),
            opts=self._child,
        )
        domain = ".".join(reversed(cloud.dns_suffix.split(".")))
        for service in dict.fromkeys(settings.interface_endpoints):
            endpoint = aws.ec2.VpcEndpoint(
                f"{name}-{service}",
                vpc_id=self.vpc_id,
                service_name=f"{domain}.{cloud.region}.{service}",
                vpc_endpoint_type="Interface",
                private_dns_enabled=True,
                subnet_ids=self.private_subnet_ids,
                security_group_ids=[group.id],
                tags=cloud.named(service),
                # S3 refuses private DNS on an interface until the VPC has its gateway endpoint.
                opts=pulumi.ResourceOptions(parent=self, depends_on=list(self.egress) if service == "s3" else []),
            )
            self.egress.append(endpoint)


def _in_zone(zone: str, site: Site) -> list[str]:
    return list((site.subnets or {})[zone])


def _one_in_each_zone(site: Site) -> list[str]:
    return [ids[0] for _, ids in sorted((site.subnets or {}).items())]


def _in_all_zones(site: Site) -> list[str]:
    return [id_ for _, ids in sorted((site.subnets or {}).items()) for id_ in ids]
