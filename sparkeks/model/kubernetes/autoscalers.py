"""The Helm values of Karpenter and Cluster Autoscaler."""

from sparkeks.model import pins
from sparkeks.model.aws import karpenter, node_groups
from sparkeks.model.kubernetes.common import CONFINED, Values, on_system_nodes, resources, without_priority
from sparkeks.model.kubernetes.system import CLUSTER_AUTOSCALER, KARPENTER, REPLICAS
from sparkeks.model.stack import Stack
from sparkeks.model.warm import node_limits


def karpenter_values(stack: Stack, queue_name: str) -> Values:
    return {
        **on_system_nodes(stack),
        # The chart puts each replica on a node of its own, and an existing cluster may have only one that fits.
        "replicas": 1 if stack.existing else min(REPLICAS, stack.settings.cluster.system_nodes.count),
        **without_priority(stack),
        "serviceAccount": {"name": karpenter.SERVICE_ACCOUNT},
        "controller": {
            "resources": resources(KARPENTER, limit_mib=2048),
            # Pods cannot reach the instance metadata, which it would ask for the region.
            "env": [{"name": "AWS_REGION", "value": stack.region}],
        },
        "settings": {
            "clusterName": stack.eks_name,
            "eksControlPlane": True,
            "interruptionQueue": queue_name,
            "featureGates": {"nodeOverlay": any(map(karpenter.node_overlays, stack.pools))},
        },
    }


def karpenter_crd_values(stack: Stack) -> Values:
    """Keep the CRDs on a shared cluster. Deleting a CRD would also delete the objects that others have added."""
    return {"additionalAnnotations": {"helm.sh/resource-policy": "keep"}} if stack.existing else {}


def cluster_autoscaler_values(stack: Stack) -> Values:
    priorities: dict[str, list[str]] = {}
    for pool in stack.pools:
        # EKS names an Auto Scaling group eks-<node group>-<id>.
        priorities.setdefault(str(pool.weight), []).append(f"^eks-{node_groups.group_prefix(pool)}.*")
    system = stack.settings.cluster.system_nodes
    cores = sum(node_limits(pool).cpu_millicores for pool in stack.pools) // 1000
    cores += system.count * stack.catalogue.types[system.instance_type].vcpu
    version = stack.settings.cluster.version
    discovery: Values = {"clusterName": stack.eks_name}
    if stack.existing:
        ours = [f"{key}={value}" for key, value in node_groups.stack_hint(stack.cluster_name).items()]
        discovery["tags"] = [f"k8s.io/cluster-autoscaler/{stack.eks_name}", *ours]
    return {
        **on_system_nodes(stack),
        **without_priority(stack),
        "autoDiscovery": discovery,
        "awsRegion": stack.region,
        "image": {"tag": pins.CLUSTER_AUTOSCALER_IMAGES.get(version, f"v{version}.0")},
        "rbac": {"serviceAccount": {"name": node_groups.SERVICE_ACCOUNT}},
        "resources": resources(CLUSTER_AUTOSCALER, limit_mib=1024),
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "fsGroup": 65534},
        "containerSecurityContext": {**CONFINED, "readOnlyRootFilesystem": True},
        "expanderPriorities": priorities,
        "extraArgs": {
            "v": 2,
            "expander": "priority,least-waste",
            # It counts every node of the cluster.
            **({} if stack.existing else {"cores-total": f"0:{cores}"}),
            "scale-down-unneeded-time": "2m",
            "scale-down-delay-after-add": "2m",
            # Spot capacity that does not come should give way to the next pool soon.
            "max-node-provision-time": "10m",
        },
    }
