"""A program that follows this release's docs/library.md, and uses each attribute and output that it lists."""

import pulumi
import pulumi_aws as aws
from sparkeks.components.cluster import Cluster, ClusterArgs
from sparkeks.components.context import Cloud
from sparkeks.components.network import NetworkRef
from sparkeks.components.platform import SparkPlatform, SparkPlatformArgs
from sparkeks.components.storage import Storage, StorageArgs

from sparkeks.model.pools import PoolSpec
from sparkeks.model.settings import (
    ClusterSettings,
    ExistingVpc,
    NetworkSettings,
    Quota,
    Settings,
    StorageSettings,
    TeamSettings,
)
from sparkeks.model.stack import Stack

vpc, key = aws.ec2.Vpc("own"), aws.kms.Key("own")
subnets = [aws.ec2.Subnet(zone, vpc_id=vpc.id, availability_zone=f"us-west-2{zone}").id for zone in "ab"]
settings = Settings(
    runtimes=["4.1"],
    network=NetworkSettings(existing_vpc=ExistingVpc(id=vpc.id, node_subnets=subnets)),
    storage=StorageSettings(kms_key=key.arn),
    teams={"analytics": TeamSettings(quota=Quota(cpu=128, memory="1Ti"))},
)
pools = {
    "driver": PoolSpec(node_class="driver", families=["m7g"], storage="ebs"),
    "memory": PoolSpec(node_class="memory", families=["r7gd", "r8gd"], capacity=["spot", "on-demand"]),
}
spark = SparkPlatform("spark", SparkPlatformArgs(Stack("analytics-dev", "us-west-2", settings, pools)))

aws.ssm.Parameter(
    "connected",
    type="String",
    value=spark.kubeconfig,
    tags={
        "namespace": spark.teams.namespaces["analytics"].metadata.name,
        "team_role": spark.team_roles["analytics"].urn,
        "team_role_arn": spark.team_role_arns["analytics"],
        "node_role_arn": spark.node_role_arn,
        "node_security_group_id": spark.node_security_group_id,
        "vpc_id": spark.vpc_id,
        "node_subnet_ids": pulumi.Output.json_dumps(spark.node_subnet_ids),
        "private_subnet_ids": pulumi.Output.json_dumps(spark.private_subnet_ids),
        "public_subnet_ids": pulumi.Output.json_dumps(spark.public_subnet_ids),
        "bucket": spark.bucket.bucket,
        "bucket_name": spark.bucket_name,
        "kubernetes_provider": spark.kubernetes_provider.urn,
    },
)
for name in ("platform", "kubeconfig", "clusterName", "bucketName", "nodeRoleArn", "teamRoleArns", "grafanaPassword"):
    pulumi.export(name, spark.outputs[name])

cloud = Cloud.discover("alone")
Storage("alone", StorageArgs(cloud, Settings()))
Cluster("alone", ClusterArgs(cloud, ClusterSettings(), NetworkRef(vpc.id, ["10.0.0.0/16"], subnets, subnets)))
