"""The EKS control plane, and who may reach it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks

from sparkeks.model.aws import access, iam
from sparkeks.model.aws.kubeconfig import kubeconfig
from sparkeks.model.settings import ClusterSettings
from sparkeks.providers.teardown import Sweep, SweepProvider

from .context import Cloud, after, refusal
from .iam import Role, RoleArgs, aws_managed
from .network import Network, NetworkRef

# This tag records who created the cluster. EKS makes that principal's access entry, and refuses a second one.
CREATOR_TAG = "sparkeks/creator"
LOG_TYPES = ("api", "audit", "authenticator")


@dataclass(frozen=True)
class ControlPlaneArgs:
    cloud: Cloud
    settings: ClusterSettings
    network: Network | NetworkRef
    # IAM principals by the Kubernetes group that they join.
    groups: Mapping[str, Sequence[str]]


def kubeconfigs(
    cloud: Cloud, endpoint: pulumi.Input[str], authority: pulumi.Input[str]
) -> tuple[pulumi.Output[str], pulumi.Output[str]]:
    """Return the users' kubeconfig and the Kubernetes provider's. Only the second has the stack's access keys."""

    def config(login: Mapping[str, object]) -> pulumi.Output[str]:
        return pulumi.Output.all(endpoint, authority, dict(login)).apply(lambda part: kubeconfig(cloud.eks_name, *part))

    return config({key: cloud.login.get(key) for key in ("region", "profile", "roles")}), config(cloud.login)


def join_details(
    cloud: Cloud, endpoint: pulumi.Input[str], authority: pulumi.Input[str], service_cidr: str
) -> pulumi.Output[dict[str, str]]:
    """Return the `cluster` section of a NodeConfig, with which nodeadm joins the cluster."""
    return pulumi.Output.all(
        name=cloud.eks_name, apiServerEndpoint=endpoint, certificateAuthority=authority, cidr=service_cidr
    )


class ControlPlane(pulumi.ComponentResource):
    def __init__(self, name: str, args: ControlPlaneArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:ControlPlane", name, None, opts)
        cloud, settings, network = args.cloud, args.settings, args.network
        child = pulumi.ResourceOptions(parent=self)
        creator = self._inspect(cloud, settings.version)

        # All that follows is deleted before the sweep, and the network after it.
        sweep = Sweep(
            SweepProvider(),
            name,
            {"cluster": cloud.cluster_name, "login": dict(cloud.login), "vpc_id": network.vpc_id},
            pulumi.ResourceOptions(parent=self, depends_on=list(network.base)),
        )
        # Left to EKS, the group would keep its logs for ever and outlive the stack.
        logs = aws.cloudwatch.LogGroup(
            name,
            name=f"/aws/eks/{cloud.cluster_name}/cluster",
            retention_in_days=settings.log_retention_days,
            tags=cloud.tags,
            opts=pulumi.ResourceOptions(parent=self, depends_on=[sweep]),
        )
        key = aws.kms.Key(
            name,
            description=f"Kubernetes secrets of {cloud.cluster_name}",
            enable_key_rotation=True,
            deletion_window_in_days=7,
            tags=cloud.tags,
            opts=child,
        )
        use_key = ["kms:Encrypt", "kms:Decrypt", "kms:DescribeKey", "kms:ListGrants"]
        statements = key.arn.apply(lambda arn: [iam.allow("Secrets", use_key, [arn])])
        trust = iam.service_trust("eks.amazonaws.com")
        managed = aws_managed(cloud, "AmazonEKSClusterPolicy")
        role = Role(name, RoleArgs(cloud, "cluster", trust, statements, policy_arns=managed), child)
        # The private endpoint has its own group, since a rule on the cluster's group would open the nodes too.
        others = () if settings.public_access else settings.allowed_cidrs
        callers = pulumi.Output.from_input(network.cidrs).apply(lambda own: sorted({*map(str, own), *others}))
        group = aws.ec2.SecurityGroup(
            f"{name}-api",
            name_prefix=f"eks-{cloud.cluster_name}-api-",
            description="HTTPS to the private endpoint of the Kubernetes API",
            vpc_id=network.vpc_id,
            ingress=[{"protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_blocks": callers}],
            tags=cloud.named("api"),
            opts=child,
        )

        # `depends_on` would reach only the component, and not the cluster inside it.
        first: list[pulumi.CustomResource] = [sweep, logs, *role.policies]
        cluster = eks.Cluster(
            name,
            name=cloud.cluster_name,
            version=settings.version,
            service_role=role.role,
            vpc_id=network.vpc_id,
            subnet_ids=pulumi.Output.all(network.private_subnet_ids, after("", first)).apply(lambda both: both[0]),
            cluster_security_group=group,
            endpoint_private_access=True,
            # An explicit True makes pulumi-eks poll the endpoint, for five minutes if it is not allowed to reach it.
            endpoint_public_access=None if settings.public_access else False,
            public_access_cidrs=list(settings.allowed_cidrs) if settings.public_access else None,
            kubernetes_service_ip_address_range=settings.service_cidr,
            authentication_mode=eks.AuthenticationMode.API,
            encryption_config_key_arn=key.arn,
            enabled_cluster_log_types=list(LOG_TYPES),
            # Nodes and add-ons are plain resources of our own, so that their order is ours.
            skip_default_node_group=True,
            skip_default_security_groups=True,
            bootstrap_self_managed_addons=False,
            use_default_vpc_cni=True,
            kube_proxy_addon_options=eks.KubeProxyAddonOptionsArgs(enabled=False),
            coredns_addon_options=eks.CoreDnsAddonOptionsArgs(enabled=False),
            tags={**cloud.tags, "Name": cloud.cluster_name},
            cluster_tags={CREATOR_TAG: creator},
            opts=child,
        ).eks_cluster

        self.cluster_name: pulumi.Output[str] = cluster.apply(lambda c: c.name)
        self.version: pulumi.Output[str] = cluster.apply(lambda c: c.version)
        self.endpoint: pulumi.Output[str] = cluster.apply(lambda c: c.endpoint)
        # Every node is in this group, which EKS creates, so the control plane reaches every webhook.
        self.security_group_id: pulumi.Output[str] = cluster.apply(lambda c: c.vpc_config.cluster_security_group_id)
        authority: pulumi.Output[str] = cluster.apply(lambda c: c.certificate_authority.data)

        self.kubeconfig, self.provider_kubeconfig = kubeconfigs(cloud, self.endpoint, authority)
        self.join = join_details(cloud, self.endpoint, authority, settings.service_cidr)
        self.admin_access = self._grant_access(name, args, creator)
        self.register_outputs({"name": self.cluster_name, "endpoint": self.endpoint})

    def _inspect(self, cloud: Cloud, version: str) -> str:
        """Refuse a version that the live cluster cannot move to, and return the cluster's creator."""
        opts, caller = pulumi.InvokeOptions(parent=self), access.principal_key(cloud.caller_arn)
        if cloud.cluster_name not in (aws.eks.get_clusters(opts=opts).names or ()):
            return caller
        live = aws.eks.get_cluster(name=cloud.cluster_name, opts=opts)
        if CREATOR_TAG not in (live.tags or {}):
            return caller  # The cluster is not this stack's, which the sweep reports.
        minor = int(live.version.partition(".")[2])
        if int(version.partition(".")[2]) - minor not in (0, 1):
            message = f"the cluster runs Kubernetes {live.version} and cannot move to {version}"
            raise refusal(message, f"set `cluster.version` to {live.version}, or to 1.{minor + 1} to upgrade one step")
        return live.tags[CREATOR_TAG]

    def _grant_access(self, name: str, args: ControlPlaneArgs, creator: str) -> list[pulumi.Resource]:
        """Create the access entries, and return the policy associations of the administrators."""
        cloud, admins = args.cloud, []
        for key, wanted in access.entries(args.settings.admins, args.groups, creator).items():
            entry = aws.eks.AccessEntry(
                f"{name}-{key}",
                cluster_name=self.cluster_name,
                principal_arn=wanted.arn,
                kubernetes_groups=list(wanted.groups),
                type="STANDARD",
                tags=cloud.tags,
                opts=pulumi.ResourceOptions(parent=self, delete_before_replace=True),
            )
            if wanted.admin:
                admin = aws.eks.AccessPolicyAssociation(
                    f"{name}-{key}",
                    cluster_name=entry.cluster_name,
                    principal_arn=entry.principal_arn,
                    policy_arn=f"arn:{cloud.partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
                    access_scope={"type": "cluster"},
                    opts=pulumi.ResourceOptions(parent=self, delete_before_replace=True),
                )
                admins.append(admin)
        return list(admins)
