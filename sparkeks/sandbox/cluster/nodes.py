"""Stands in for managed node groups, Karpenter and Cluster Autoscaler: it starts and removes nodes."""

import json
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from sparkeks.base import names
from sparkeks.base.sizes import Resources
from sparkeks.sandbox.cloud.api import Json
from sparkeks.sandbox.cluster import kubelet, offers, packing
from sparkeks.sandbox.cluster.admission import PRETENCE
from sparkeks.sandbox.cluster.kube import Cluster
from sparkeks.sandbox.cluster.offers import GROUP_LABEL, POOL_LABEL
from sparkeks.sandbox.cluster.packing import Offer
from sparkeks.sandbox.instance import AMI
from sparkeks.sandbox.process import Daemon

# Each is two real processes on this machine.
MOST_NODES = 16
EMPTY_FOR_S = 120
NODES = "/api/v1/nodes"
# Lets a user provoke trouble; docs/sandbox.md has its keys.
TROUBLE = "/api/v1/namespaces/kube-system/configmaps/sandbox"
LIVE = "status.phase!=Succeeded,status.phase!=Failed"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _owned(nodes: list[Json], label: str, owner: str) -> list[Json]:
    return [node for node in nodes if node["metadata"]["labels"].get(label) == owner]


def _is_daemon(pod: Json) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", []))


def _is_unschedulable(pod: Json) -> bool:
    """Return whether a pod waits for a node. YuniKorn gives another reason to one that is over its queue's quota."""
    reasons = {condition.get("reason") for condition in pod["status"].get("conditions", [])}
    return "Unschedulable" in reasons and not pod["spec"].get("nodeName") and not _is_daemon(pod)


def _among_others(pod: Json, pods: list[Json], nodes: list[Json]) -> Json:
    """Return the pod with each required pod affinity and anti-affinity rewritten as a choice of nodes."""
    labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in nodes}
    affinity = pod["spec"].get("affinity", {})

    def domains(kind: str) -> Iterator[tuple[str, str]]:
        for rule in affinity.get(kind, {}).get(_REQUIRED, []):
            wanted, key = rule.get("labelSelector", {}), rule["topologyKey"]
            for other in pods:
                own, node = other["metadata"].get("labels", {}), labels.get(other["spec"].get("nodeName"), {})
                matches = wanted.get("matchLabels", {}).items() <= own.items()
                if matches and key in node and packing.meets(own, wanted.get("matchExpressions", [])):
                    yield key, node[key]

    pod["spec"].setdefault("nodeSelector", {}).update(domains("podAffinity"))
    for key, value in domains("podAntiAffinity"):
        required = affinity.setdefault("nodeAffinity", {}).setdefault(_REQUIRED, {"nodeSelectorTerms": [{}]})
        for term in required["nodeSelectorTerms"]:
            term.setdefault("matchExpressions", []).append({"key": key, "operator": "NotIn", "values": [value]})
    return pod


def without_room(waiting: list[Json], nodes: list[Json], pods: list[Json]) -> list[Json]:
    """Return the waiting pods that will not fit on a node that exists, even once it is ready."""
    for node in nodes:
        name, labels = node["metadata"]["name"], node["metadata"]["labels"]
        taints = [taint for taint in node["spec"].get("taints", []) if taint["key"] != "node.kubernetes.io/not-ready"]
        used = (packing.request(pod["spec"]) for pod in pods if pod["spec"].get("nodeName") == name)
        free = packing.resources(node["status"]["allocatable"]) - sum(used, Resources())
        rest = []
        for pod in waiting:
            need = packing.request(pod["spec"])
            if free.holds(need) and packing.admits(labels, taints, pod["spec"]):
                free -= need
            else:
                rest.append(pod)
        waiting = rest
    return waiting


def within_limits(offer: Offer, limits: Json, nodes: list[Json]) -> bool:
    used = sum((packing.resources(node["status"]["capacity"]) for node in nodes), _capacity(offer))
    most = packing.resources({"cpu": "1M", "memory": "1Pi", names.GPU: "1M", **limits})
    return used.cpu_millicores <= most.cpu_millicores and used.memory_mib <= most.memory_mib and used.gpus <= most.gpus


def _capacity(offer: Offer) -> Resources:
    return replace(offer.allocatable, cpu_millicores=offer.instance.vcpu * 1000, memory_mib=offer.instance.memory_mib)


class Nodes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._folder = cluster.instance.cluster.folder / "nodes"
        self._last_used: dict[str, float] = {}
        self._waiting: set[str] = set()
        self._refused: set[str] = set()

    def reconcile(self) -> bool:
        """Start and stop nodes. Return whether pods have begun to wait, so that the next round should come soon."""
        cluster = self._cluster
        groups = [
            cluster.eks("describe_nodegroup", nodegroupName=name)["nodegroup"]
            for name in cluster.eks("list_nodegroups")["nodegroups"]
        ]
        pools = cluster.items(offers.NODE_POOLS)
        pods = cluster.items("/api/v1/pods", fieldSelector=LIVE)
        nodes = self._prune(groups, pools, pods)
        for group in groups:
            have = len(_owned(nodes, GROUP_LABEL, group["nodegroupName"]))
            for index in range(have, group["scalingConfig"]["desiredSize"]):
                zones = list(offers.of_group(cluster, group))
                nodes.append(self._launch(zones[index % len(zones)]))
        waiting = without_room([_among_others(pod, pods, nodes) for pod in pods if _is_unschedulable(pod)], nodes, pods)
        before, self._waiting = self._waiting, {pod["metadata"]["uid"] for pod in waiting}
        # A gang's pods appear one by one. Waiting for the last lets them share a node.
        if self._waiting - before:
            return True
        if waiting:
            self._grow(waiting, groups, pools, nodes)
        return False

    def _prune(self, groups: list[Json], pools: list[Json], pods: list[Json]) -> list[Json]:
        sizes = {group["nodegroupName"]: group["scalingConfig"] for group in groups}
        pool_names = {pool["metadata"]["name"] for pool in pools}
        busy = {pod["spec"].get("nodeName") for pod in pods if not _is_daemon(pod)}
        kept = []
        for node in self._cluster.items(NODES):
            name, labels = node["metadata"]["name"], node["metadata"]["labels"]
            if name in busy or name not in self._last_used:
                self._last_used[name] = time.monotonic()
            spare = time.monotonic() - self._last_used[name] > EMPTY_FOR_S
            if size := sizes.get(labels.get(GROUP_LABEL)):
                can_shrink = size["desiredSize"] > size["minSize"]
                spare = spare and can_shrink and self._cluster.has_release("cluster-autoscaler")
                if spare:
                    self._resize(labels[GROUP_LABEL], size, -1)
            elif labels.get(POOL_LABEL) not in pool_names:
                spare = True
            if spare:
                self._cluster.request("DELETE", f"{NODES}/{name}")
            else:
                kept.append(node)
        for folder in self._folder.glob("*"):
            if folder.name not in {node["metadata"]["name"] for node in kept}:
                self._terminate(Daemon(folder))
        return kept

    def _grow(self, waiting: list[Json], groups: list[Json], pools: list[Json], nodes: list[Json]) -> None:
        cluster = self._cluster
        sizes = {group["nodegroupName"]: group["scalingConfig"] for group in groups}
        limits = {pool["metadata"]["name"]: pool["spec"].get("limits", {}) for pool in pools}
        karpenter, trouble = cluster.has_release("karpenter"), cluster.request("GET", TROUBLE).get("data", {})
        if trouble.get("autoscaler") == "off":
            return
        if karpenter:
            offered = [offer for pool in pools for offer in offers.of_pool(cluster, pool)]
        elif cluster.has_release("cluster-autoscaler"):
            weights = offers.group_weights(cluster, groups)
            offered = [o for g in groups for o in offers.of_group(cluster, g, weights.get(g["nodegroupName"], 0))]
        else:
            return

        def sold_out(offer: Offer) -> bool:
            return offer.labels[names.ZONE_LABEL] in trouble.get("soldOutZones", "").split(",")

        def allowed(offer: Offer) -> bool:
            if sold_out(offer):
                return False
            if karpenter:
                return within_limits(offer, limits[offer.owner], _owned(nodes, POOL_LABEL, offer.owner))
            return bool(sizes[offer.owner]["desiredSize"] < sizes[offer.owner]["maxSize"])

        daemons = [daemon["spec"]["template"]["spec"] for daemon in cluster.items("/apis/apps/v1/daemonsets")]
        while waiting and len(nodes) < MOST_NODES:
            offer = packing.next_node([pod["spec"] for pod in waiting], list(filter(allowed, offered)), daemons)
            if offer is None:
                for pod in waiting:
                    wanted = packing.next_node([pod["spec"]], offered, daemons)
                    self._refuse(pod, wanted, sold_out=bool(wanted and sold_out(wanted)), karpenter=karpenter)
                return
            if not karpenter:
                self._resize(offer.owner, sizes[offer.owner], 1)
            nodes.append(self._launch(offer))
            waiting = without_room(waiting, nodes[-1:], [])
            if names.RESERVATION_LABEL in offer.labels:
                offered = [offer for pool in pools for offer in offers.of_pool(cluster, pool)]

    def _resize(self, group: str, size: Json, change: int) -> None:
        size["desiredSize"] += change
        self._cluster.eks("update_nodegroup_config", nodegroupName=group, scalingConfig=size)

    def _refuse(self, pod: Json, over_limit: Offer | None, *, sold_out: bool, karpenter: bool) -> None:
        """Tell the pod why it gets no node, in the words of the autoscaler that we stand in for."""
        metadata = pod["metadata"]
        if metadata["uid"] in self._refused:
            return
        self._refused.add(metadata["uid"])
        if karpenter:
            cause = "no instance type has enough resources or meets the requirements"
            if sold_out:
                cause = "no instance type has the required offering"
            elif over_limit:
                cause = f'all available instance types exceed limits for nodepool "{over_limit.owner}"'
            source, reason, message = "karpenter", "FailedScheduling", f"Failed to schedule pod, {cause}"
        else:
            cause = "max node group size reached" if over_limit else "node(s) didn't match Pod's node affinity/selector"
            cause = "in backoff after failed scale-up" if sold_out else cause
            source, reason = "cluster-autoscaler", "NotTriggerScaleUp"
            message = f"pod didn't trigger scale-up: 1 {cause}"
        event = {
            "metadata": {"generateName": f"{metadata['name']}."},
            "involvedObject": {"kind": "Pod", **{key: metadata[key] for key in ("name", "namespace", "uid")}},
            "source": {"component": source},
            "type": "Warning" if karpenter else "Normal",
            "reason": reason,
            "message": message,
            "lastTimestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        }
        self._cluster.request("POST", f"/api/v1/namespaces/{metadata['namespace']}/events", event)

    def _launch(self, offer: Offer) -> Json:
        taken = {folder.name.partition("-")[0] for folder in self._folder.glob("*")}
        number = next(number for number in count(1) if f"node{number}" not in taken)
        tags = [{"Key": key, "Value": value} for key, value in offer.tags.items()]
        instance_id = self._cluster.aws("ec2").run_instances(
            ImageId=AMI,
            InstanceType=offer.instance.name,
            SubnetId=offer.subnet,
            MinCount=1,
            MaxCount=1,
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
        )["Instances"][0]["InstanceId"]
        name = f"node{number}-{instance_id}"
        pretence = {
            "arch": offer.instance.arch,
            "capacity": packing.quantities(_capacity(offer)),
            "allocatable": packing.quantities(offer.allocatable),
        }
        labels = {**offer.labels, "kubernetes.io/hostname": name, "topology.kubernetes.io/region": self._cluster.region}
        node = {
            "metadata": {"name": name, "labels": labels, "annotations": {PRETENCE: json.dumps(pretence)}},
            "spec": {"taints": offer.taints, "providerID": f"aws:///{labels[names.ZONE_LABEL]}/{instance_id}"},
        }
        # With its folder in place, a node that fails to start is terminated in the next round.
        (self._folder / name).mkdir(parents=True)
        created = self._cluster.request("POST", NODES, node)
        kubelet.start(self._cluster.instance, Daemon(self._folder / name), number, offer)
        return created

    def _terminate(self, daemon: Daemon) -> None:
        name = daemon.folder.name
        daemon.stop()
        for pod in self._cluster.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}"):
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])
            self._cluster.request("DELETE", path, gracePeriodSeconds="0")
        self._cluster.aws("ec2").terminate_instances(InstanceIds=[name.partition("-")[2]])
        shutil.rmtree(daemon.folder)
