"""A program that creates a VPC, a KMS key and a bucket, puts a Spark platform on them, and connects to it."""

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

from sparkeks.components import SparkPlatform, SparkPlatformArgs
from sparkeks.model.pools import PoolSpec
from sparkeks.model.settings import (
    BucketGrant,
    ClusterSettings,
    ExistingVpc,
    NetworkSettings,
    Quota,
    Settings,
    StorageSettings,
    SystemNodes,
    TeamSettings,
)
from sparkeks.model.stack import Stack

region = pulumi.Config("aws").require("region")
zones = [f"{region}a", f"{region}b"]

vpc = aws.ec2.Vpc("company", cidr_block="10.20.0.0/16", enable_dns_hostnames=True)
gateway = aws.ec2.InternetGateway("company", vpc_id=vpc.id)


def subnet(name: str, zone: str, cidr: str, **route: pulumi.Input[str]) -> pulumi.Output[str]:
    """Its id comes from the association, so whatever uses the subnet has its route first, and until the end."""
    made = aws.ec2.Subnet(name, vpc_id=vpc.id, availability_zone=zone, cidr_block=cidr)
    table = aws.ec2.RouteTable(name, vpc_id=vpc.id, routes=[{"cidr_block": "0.0.0.0/0", **route}])
    return aws.ec2.RouteTableAssociation(name, subnet_id=made.id, route_table_id=table.id).subnet_id


public = subnet("public", zones[0], "10.20.0.0/24", gateway_id=gateway.id)
nat = aws.ec2.NatGateway("company", subnet_id=public, allocation_id=aws.ec2.Eip("nat", domain="vpc").id)
private = [subnet(zone, zone, f"10.20.{64 * n}.0/18", nat_gateway_id=nat.id) for n, zone in enumerate(zones, 1)]

key = aws.kms.Key("data", enable_key_rotation=True, deletion_window_in_days=7)
lake = aws.s3.Bucket("lake", force_destroy=True)

settings = Settings(
    runtimes=["4.1"],
    network=NetworkSettings(existing_vpc=ExistingVpc(id=vpc.id, node_subnets=private)),
    cluster=ClusterSettings(version="1.36", system_nodes=SystemNodes(instance_type="r6g.large", count=1)),
    storage=StorageSettings(kms_key=key.arn, delete_on_destroy=True),
    teams={
        "analytics": TeamSettings(
            quota=Quota(cpu=128, memory="1Ti"), buckets=[BucketGrant(name=lake.bucket, access="write")]
        )
    },
    # Any setting can still come from the stack file.
    charts=pulumi.Config("sparkeks").get_object("charts", {}),
)
pools = {
    "driver": PoolSpec(node_class="driver", families=["m7g"], storage="ebs"),
    "memory": PoolSpec(node_class="memory", families=["r7gd", "r8gd"], capacity=["spot", "on-demand"]),
}
spark = SparkPlatform("spark", SparkPlatformArgs(Stack(f"analytics-{pulumi.get_stack()}", region, settings, pools)))

# A security group for a database that only the platform's nodes may reach, and the lake's address for the team's jobs.
aws.ec2.SecurityGroup(
    "warehouse",
    vpc_id=spark.vpc_id,
    ingress=[
        {"protocol": "tcp", "from_port": 5432, "to_port": 5432, "security_groups": [spark.node_security_group_id]}
    ],
)
k8s.core.v1.ConfigMap(
    "lake",
    metadata={"name": "lake", "namespace": spark.teams.namespaces["analytics"].metadata.name},
    data={"url": pulumi.Output.format("s3a://{}", lake.bucket)},
    opts=pulumi.ResourceOptions(provider=spark.kubernetes_provider),
)

pulumi.export("lake", lake.bucket)
# The job tools read these.
for name, value in spark.outputs.items():
    pulumi.export(name, value)
