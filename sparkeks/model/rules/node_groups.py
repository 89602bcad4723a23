"""Pools that EKS cannot run as managed node groups."""

from collections.abc import Iterator

from sparkeks.base.rules import rule
from sparkeks.model.aws.node_groups import MAX_KEY_LENGTH, shapes
from sparkeks.model.problem import Problem
from sparkeks.model.rules import stack_and_pools_check
from sparkeks.model.stack import MAX_GROUPS, Stack


@rule("too-many-groups", "The pools need more node groups than EKS allows")
@stack_and_pools_check
def check_group_count(stack: Stack) -> Iterator[Problem]:
    if stack.settings.autoscaler != "cluster-autoscaler":
        return
    zones = stack.settings.network.zone_count
    counts = {pool.name: len(shapes(pool)) for pool in stack.pools}
    if (total := stack.group_count(stack.pools)) > MAX_GROUPS:
        each = ", ".join(f"{name} {count}" for name, count in counts.items())
        message = (
            f"these pools need {total} node groups, and EKS allows {MAX_GROUPS} (in each of {zones} zones: {each})"
        )
        fix = "name fewer `groupSizes` or families, switch a pool off, or use fewer zones"
        yield Problem(("autoscaler",), "too-many-groups", message, fix)
    elif merged := [
        pool.name for pool in stack.pools if pool.has_gpus and len(pool.groups()) < len(pool.instance_types)
    ]:
        message = (
            f"a node group for each GPU instance type would exceed EKS's limit of {MAX_GROUPS}, "
            f"so jobs can select only the first type of each size in {', '.join(merged)}"
        )
        yield Problem(("autoscaler",), "too-many-groups", message, "name fewer `groupSizes` or families", "warning")


@rule("group-label", "A pool's label cannot be used on a node group")
@stack_and_pools_check
def check_group_labels(stack: Stack) -> Iterator[Problem]:
    """EKS is stricter than Kubernetes, and would say so only once the cluster is there."""
    if stack.settings.autoscaler != "cluster-autoscaler":
        return
    for pool in stack.pools:
        for key in dict.fromkeys([*pool.labels, *(taint.key for taint in pool.taints)]):
            if len(key) > MAX_KEY_LENGTH:
                message = f"pool {pool.name} has the key `{key}`, and a node group takes {MAX_KEY_LENGTH} characters"
                yield Problem(("autoscaler",), "group-label", message, "shorten it in the pool's file")
            elif pool.labels.get(key) == "":
                message = f"pool {pool.name} has the label `{key}` with no value, which a node group refuses"
                yield Problem(("autoscaler",), "group-label", message, "give it one in the pool's file")
