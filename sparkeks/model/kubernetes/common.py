"""Helm values that several charts share."""

from collections.abc import Mapping
from typing import Any

from sparkeks.base import names
from sparkeks.base.sizes import Resources
from sparkeks.model.stack import Stack

Values = dict[str, Any]

CLUSTER_CRITICAL = "system-cluster-critical"
NODE_CRITICAL = "system-node-critical"
# Helm waits for a DaemonSet to be updated, which node by node would outlast its timeout on a busy cluster.
QUICK_ROLLOUT: Values = {"rollingUpdate": {"maxUnavailable": "25%"}}
# For a container that needs nothing from its node.
CONFINED: Values = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def on_system_nodes(stack: Stack) -> Values:
    """Place a pod on the system nodes. On an existing cluster, the pools' taint keeps it on the owner's nodes."""
    if existing := stack.existing:
        return {
            "nodeSelector": dict(existing.node_selector),
            "tolerations": [toleration.manifest() for toleration in existing.tolerations],
        }
    return {
        "nodeSelector": {names.CLASS_LABEL: names.SYSTEM_CLASS},
        "tolerations": [{"key": names.SYSTEM_TAINT, "operator": "Exists"}],
    }


def critical(stack: Stack) -> Values:
    """Give a pod critical priority, except on an existing cluster, where it would preempt the owner's pods."""
    return {} if stack.existing else {"priorityClassName": CLUSTER_CRITICAL}


def without_priority(stack: Stack) -> Values:
    """On an existing cluster, remove the critical priority that a chart sets by default."""
    return {"priorityClassName": ""} if stack.existing else {}


def on_every_node(stack: Stack) -> Values:
    """Place a DaemonSet on every node of the stack, whatever taints the pools have."""
    ours = {"nodeSelector": {names.STACK_LABEL: stack.cluster_name}} if stack.existing else {}
    return {**ours, "tolerations": [{"operator": "Exists"}]}


def on_gpu_nodes(stack: Stack) -> Values:
    return merge({"nodeSelector": {names.GPU_PRESENT_LABEL: "true"}}, on_every_node(stack))


def resources(request: Resources, limit_mib: int | None = None) -> Values:
    """Return a container's `resources`. CPU has no limit, since throttling a controller only delays jobs."""
    requests = {"requests": {"cpu": f"{request.cpu_millicores}m", "memory": f"{request.memory_mib}Mi"}}
    return {**requests, "limits": {"memory": f"{limit_mib}Mi"}} if limit_mib else requests


def mirrored(stack: Stack, image: str) -> str:
    mirror = stack.settings.image.mirror
    return f"{mirror.rstrip('/')}/{image}" if mirror else image


def merge(base: Mapping[str, Any], override: Mapping[str, Any]) -> Values:
    """Merge values as Helm does: mappings are merged key by key, and anything else is replaced."""
    merged = dict(base)
    for key, value in override.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged
