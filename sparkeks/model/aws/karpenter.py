"""Karpenter's custom resources for each pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sparkeks.base import names
from sparkeks.model.aws.user_data import pool_user_data
from sparkeks.model.platform import Pool
from sparkeks.model.warm import node_limits

SERVICE_ACCOUNT = "karpenter"
# This is long enough for a gang's pods to replace their placeholders, and for the next job to find a warm node.
EMPTY_NODE_WAIT = "2m"
SPOT_NOTICE = "2m"


@dataclass(frozen=True, kw_only=True)
class NodeSite:
    """The subnets, security groups, instance profile, tags and volume key of the pools' nodes."""

    subnet_ids: Sequence[str]
    security_group_id: str
    instance_profile: str
    tags: Mapping[str, str]
    further_security_group_ids: Sequence[str] = ()
    kms_key: str | None = None


def node_class(pool: Pool, ami_release: str, site: NodeSite) -> dict[str, Any]:
    root = {"volumeSize": f"{pool.disk_gib}Gi", "volumeType": "gp3", "encrypted": True, "deleteOnTermination": True}
    root |= {"kmsKeyID": site.kms_key} if site.kms_key else {}
    spec: dict[str, Any] = {
        # The alias picks the NVIDIA variant for types that have a GPU.
        "amiSelectorTerms": [{"id": pool.ami} if pool.ami else {"alias": f"al2023@{ami_release}"}],
        **({"amiFamily": "AL2023"} if pool.ami else {}),
        "instanceProfile": site.instance_profile,
        "subnetSelectorTerms": [{"id": subnet} for subnet in site.subnet_ids],
        "securityGroupSelectorTerms": [
            {"id": id_} for id_ in (site.security_group_id, *site.further_security_group_ids)
        ],
        "associatePublicIPAddress": False,
        "metadataOptions": {"httpEndpoint": "enabled", "httpTokens": "required", "httpPutResponseHopLimit": 1},
        "blockDeviceMappings": [{"deviceName": "/dev/xvda", "rootVolume": True, "ebs": root}],
        "tags": {**site.tags, names.POOL_LABEL: pool.name},
    }
    if pool.reservations:
        spec["capacityReservationSelectorTerms"] = [{"id": each.id} for each in pool.reservations]
    if pool.storage == "nvme":
        # Without this Karpenter does not count the array as ephemeral storage.
        spec["instanceStorePolicy"] = "RAID0"
    if user_data := pool_user_data(pool, ami_release):
        spec["userData"] = user_data
    return spec


def node_pool(pool: Pool) -> dict[str, Any]:
    types = pool.instance_types
    requirements = [
        _among("karpenter.k8s.aws/instance-family", [i.family for i in types]),
        _among("karpenter.k8s.aws/instance-size", [i.size for i in types]),
        _among(names.ARCH_LABEL, [i.arch for i in types]),
        _among("kubernetes.io/os", ["linux"]),
        _among("karpenter.sh/capacity-type", pool.capacity),
    ]
    if pool.storage == "nvme":
        requirements.append({"key": "karpenter.k8s.aws/instance-local-nvme", "operator": "Gt", "values": ["0"]})
    most = node_limits(pool)
    limits = {
        "cpu": str(most.cpu_millicores // 1000),
        "memory": most.memory_mib and f"{most.memory_mib}Mi",
        names.GPU: most.gpus and str(most.gpus),
    }
    node: dict[str, Any] = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": pool.karpenter_name},
        "requirements": requirements,
        # Expiry is forceful: it would take a node from a running job.
        "expireAfter": "Never",
    }
    if "spot" in pool.capacity or pool.reservations:
        # Without it Karpenter never signals do-not-disrupt executors, and they die with a reclaimed node's shuffle.
        # It would also let drift take such nodes, which the budget below forbids.
        node["terminationGracePeriod"] = SPOT_NOTICE
    if pool.taints:
        node["taints"] = [{key: value for key, value in taint.model_dump().items() if value} for taint in pool.taints]
    return {
        "weight": pool.weight,
        "limits": {resource: limit for resource, limit in limits.items() if limit},
        "template": {"metadata": {"labels": pool.labels}, "spec": node},
        "disruption": {
            "consolidationPolicy": "WhenEmpty",
            "consolidateAfter": EMPTY_NODE_WAIT,
            # A drifted node goes once it is empty, like any other.
            "budgets": [
                {"nodes": "100%", "reasons": ["Empty"]},
                {"nodes": "0", "reasons": ["Drifted", "Underutilized"]},
            ],
        },
    }


def node_overlays(pool: Pool) -> dict[str, dict[str, Any]]:
    """Return the NodeOverlays that give each instance type's number of GPU slices. Karpenter counts whole GPUs."""
    return {
        f"{pool.karpenter_name}-{slices}-slices": {
            "requirements": [
                _among("karpenter.sh/nodepool", [pool.karpenter_name]),
                _among(names.INSTANCE_TYPE_LABEL, [i.name for i in pool.instance_types if pool.gpus(i) == slices]),
            ],
            "capacity": {names.GPU: str(slices)},
        }
        for slices in sorted({pool.gpus(i) for i in pool.instance_types if pool.mig or pool.time_slices})
    }


def _among(key: str, choices: Sequence[str]) -> dict[str, Any]:
    return {"key": key, "operator": "In", "values": sorted(set(choices))}
