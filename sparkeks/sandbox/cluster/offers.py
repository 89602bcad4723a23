"""The nodes that the applied NodePools and managed node groups describe."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import yaml

from sparkeks.base import names
from sparkeks.base.sizes import GIB, parse_quantity
from sparkeks.model.catalogue import InstanceType, load_catalogue
from sparkeks.model.pools import MIG_PROFILES
from sparkeks.providers.reservations import describe
from sparkeks.sandbox.cloud.api import RESERVATION_TAG, Json
from sparkeks.sandbox.cluster.kube import Cluster
from sparkeks.sandbox.cluster.packing import Offer, meets

POOL_LABEL = "karpenter.sh/nodepool"
GROUP_LABEL = "eks.amazonaws.com/nodegroup"
CAPACITY_LABEL = "karpenter.sh/capacity-type"
NODE_POOLS = "/apis/karpenter.sh/v1/nodepools"
DEFAULT_DISK = 20 * GIB

_catalogue = cache(load_catalogue)


def _kubernetes_labels(instance: InstanceType) -> dict[str, str]:
    return {"kubernetes.io/os": "linux", names.ARCH_LABEL: instance.arch, names.INSTANCE_TYPE_LABEL: instance.name}


@cache
def _karpenter_labels(instance: InstanceType) -> dict[str, str]:
    facts = {
        "category": instance.category,
        "family": instance.family,
        "generation": instance.generation,
        "size": instance.size,
        "cpu": instance.vcpu,
        "memory": instance.memory_mib,
        "local-nvme": instance.nvme_gb,
        "gpu-count": instance.gpus,
        "gpu-name": instance.gpu_name.lower().replace(" ", "-"),
        "gpu-manufacturer": instance.gpus and "nvidia",
    }
    labels = {f"karpenter.k8s.aws/instance-{name}": str(value) for name, value in facts.items() if value}
    return labels | _kubernetes_labels(instance)


def _subnets_by_zone(cluster: Cluster, terms: list[Json]) -> dict[str, str]:
    zones = {}
    for term in terms:
        filters = [{"Name": f"tag:{key}", "Values": [value]} for key, value in term.get("tags", {}).items()]
        filters += [{"Name": "subnet-id", "Values": [term["id"]]}] if "id" in term else []
        for subnet in cluster.aws("ec2").describe_subnets(Filters=filters)["Subnets"]:
            zones[subnet["AvailabilityZone"]] = subnet["SubnetId"]
    return dict(sorted(zones.items()))


def of_pool(cluster: Cluster, pool: Json) -> Iterator[Offer]:
    name, template = pool["metadata"]["name"], pool["spec"]["template"]
    spec = template["spec"]
    node_class = cluster.request("GET", f"/apis/karpenter.k8s.aws/v1/ec2nodeclasses/{spec['nodeClassRef']['name']}")
    if not node_class:
        return
    settings = node_class["spec"]
    zones = _subnets_by_zone(cluster, settings["subnetSelectorTerms"])
    overlays = [overlay["spec"] for overlay in cluster.items("/apis/karpenter.sh/v1alpha1/nodeoverlays")]
    volumes = [int(parse_quantity(disk["ebs"]["volumeSize"])) for disk in settings.get("blockDeviceMappings", [])]
    own = {POOL_LABEL: name, **template.get("metadata", {}).get("labels", {})}
    tags = {
        **settings.get("tags", {}),
        POOL_LABEL: name,
        "karpenter.k8s.aws/ec2nodeclass": node_class["metadata"]["name"],
        "eks:eks-cluster-name": cluster.name,
        f"kubernetes.io/cluster/{cluster.name}": "owned",
    }
    ids = [term["id"] for term in settings.get("capacityReservationSelectorTerms", [])]
    free = {
        (_catalogue().types[each["InstanceType"]], each["AvailabilityZone"], "reserved"): id_
        for id_, each in describe(cluster.aws("ec2"), ids).items()
        if each["State"] == "active" and each["AvailableInstanceCount"] and each["AvailabilityZone"] in zones
    }
    for kind in (*free, *product(_catalogue().types.values(), zones, ("spot", "on-demand"))):
        instance, zone, capacity = kind
        labels = {**_karpenter_labels(instance), **own, names.ZONE_LABEL: zone, CAPACITY_LABEL: capacity}
        if not meets(labels, spec["requirements"]):
            continue
        nvme = instance.nvme_gb * 10**9 if settings.get("instanceStorePolicy") == "RAID0" else 0
        size = instance.allocatable(nvme or max(volumes, default=DEFAULT_DISK))
        for overlay in overlays:
            if meets(labels, overlay["requirements"]):
                size = replace(size, gpus=int(overlay.get("capacity", {}).get(names.GPU, size.gpus)))
        own_tags = tags
        if kind in free:
            labels[names.RESERVATION_LABEL], own_tags = free[kind], {**tags, RESERVATION_TAG: free[kind]}
        weight, taints = pool["spec"].get("weight", 0), spec.get("taints", [])
        yield Offer(name, weight, instance, zones[zone], labels, taints, size, own_tags)


def of_group(cluster: Cluster, group: Json, weight: int = 0) -> Iterator[Offer]:
    name = group["nodegroupName"]
    own = {GROUP_LABEL: name, "eks.amazonaws.com/capacityType": group["capacityType"], **group.get("labels", {})}
    taints = [{**taint, "effect": taint["effect"].title().replace("_", "")} for taint in group.get("taints", [])]
    tags = {
        "eks:cluster-name": cluster.name,
        "eks:nodegroup-name": name,
        f"kubernetes.io/cluster/{cluster.name}": "owned",
    }
    # The real autoscaler, too, plans with a group's first type alone.
    instance = _catalogue().types[group["instanceTypes"][0]]
    size = instance.allocatable(instance.nvme_gb * 10**9 or DEFAULT_DISK)
    if profile := own.get(names.MIG_PROFILE_LABEL):
        size = replace(size, gpus=size.gpus * MIG_PROFILES[instance.family][profile])
    if config := own.get(names.PLUGIN_CONFIG_LABEL):
        size = replace(size, gpus=size.gpus * int(config.rpartition("-")[2]))
    for zone, subnet in _subnets_by_zone(cluster, [{"id": subnet} for subnet in group["subnets"]]).items():
        labels = {**_kubernetes_labels(instance), **own, names.ZONE_LABEL: zone}
        yield Offer(name, weight, instance, subnet, labels, taints, size, tags)


def group_weights(cluster: Cluster, groups: list[Json]) -> dict[str, int]:
    """Return the groups' weights from Cluster Autoscaler's priority expander, which matches Auto Scaling groups."""
    found = cluster.request("GET", "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-priority-expander")
    priorities = yaml.safe_load(found["data"]["priorities"]) if found else {}
    return {
        group["nodegroupName"]: int(priority)
        for priority in sorted(priorities, key=int)
        for group in groups
        if any(
            re.search(pattern, group["resources"]["autoScalingGroups"][0]["name"]) for pattern in priorities[priority]
        )
    }
