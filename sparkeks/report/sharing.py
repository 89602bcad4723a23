"""Splits each node's time among the attempts that were on it, so that it is paid for once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sparkeks.report.aggregate import Node
from sparkeks.report.attempt import Pod
from sparkeks.report.pricing import spans


def shares(attempts: Sequence[Sequence[Pod]]) -> list[dict[Node, float]]:
    """Return the milliseconds of each node that each attempt pays for, given each attempt's pods.

    A moment is split by the cores that each attempt's pods hold. One in which no pod runs is split evenly among the
    attempts that were on the node both before and after it. An attempt that is alone thus pays what `report` shows.
    """
    on_node = defaultdict[Node, dict[int, list[Pod]]](dict)
    for index, pods in enumerate(attempts):
        for pod in pods:
            if pod.node:
                on_node[pod.node].setdefault(index, []).append(pod)
    found: list[dict[Node, float]] = [{} for _ in attempts]
    for node, tenants in on_node.items():
        for index, time in _split(node, tenants):
            found[index][node] = time
    return found


def _split(node: Node, tenants: dict[int, list[Pod]]) -> Iterator[tuple[int, float]]:
    stays = {index: spans(pods)[node] for index, pods in tenants.items()}
    core_changes, tenant_changes = Counter[int](), Counter[int]()
    for index, pods in tenants.items():
        tenant_changes[stays[index][0]] += 1
        tenant_changes[stays[index][1]] -= 1
        for pod in pods:
            core_changes[pod.start] += _weight(pod)
            core_changes[pod.end] -= _weight(pod)

    # Running totals of what one core, and one tenant of the empty node, owe. A share is then a difference of two,
    # however many attempts overlap.
    by_core: dict[int, float] = {}
    by_tenant: dict[int, float] = {}
    core_total = tenant_total = 0.0
    cores = present = previous = 0
    for time in sorted(core_changes):
        if cores:
            core_total += (time - previous) / cores
        elif present:
            tenant_total += (time - previous) / present
        by_core[time], by_tenant[time] = core_total, tenant_total
        cores, present, previous = cores + core_changes[time], present + tenant_changes[time], time

    for index, pods in tenants.items():
        first, last = stays[index]
        used = sum(_weight(pod) * (by_core[pod.end] - by_core[pod.start]) for pod in pods)
        yield index, used + by_tenant[last] - by_tenant[first]


def _weight(pod: Pod) -> int:
    return max(pod.cores, 1)
