"""Each team's guaranteed share of the pools' limits.

A job selects a class of node, so a share of the sum of all pools could be left in a class that the team never uses. It
is therefore kept in every class that it applies to.
"""

import math
from collections.abc import Sequence

from sparkeks.base import names
from sparkeks.base.sizes import Resources
from sparkeks.model.platform import Pool
from sparkeks.model.stack import Stack

CLASSES = {"cpu": ("memory", "compute"), "gpus": names.GPU_CLASSES}
# So that a team with any guarantee can start a driver.
_LEAST_FOR_DRIVERS = Resources(2000, 8192)


def pool_capacity(pool: Pool) -> Resources:
    """Return the pool's limits. A limit that it does not set is the most that its vCPUs can bring."""
    limits = pool.limits

    def most(amounts: Sequence[int], limit: int | None) -> int:
        by_cpu = max(
            a * limits.cpu_millicores // (i.vcpu * 1000) for a, i in zip(amounts, pool.instance_types, strict=True)
        )
        return min(by_cpu, limit or by_cpu)

    memory = most([instance.memory_mib for instance in pool.instance_types], limits.memory_mib)
    return Resources(limits.cpu_millicores, memory, most(list(map(pool.gpus, pool.instance_types)), limits.gpus))


def _capacity(stack: Stack, node_class: str) -> Resources:
    return sum((pool_capacity(pool) for pool in stack.pools if pool.node_class == node_class), Resources())


def class_size(stack: Stack, node_class: str, key: str) -> int:
    """Return the limits of a class of pools in GPUs or vCPUs, for the key `gpus` or `cpu`."""
    capacity = _capacity(stack, node_class)
    return capacity.gpus if key == "gpus" else capacity.cpu_millicores // 1000


def shares(stack: Stack) -> dict[str, dict[str, Resources]]:
    """Return the shares by team and class. A class too small for all guarantees is divided in their proportion."""
    fractions: dict[str, dict[str, float]] = {team: {} for team in stack.settings.teams}
    for key, classes in CLASSES.items():
        asked = {name: getattr(team.guaranteed, key) for name, team in stack.settings.teams.items()}
        for node_class in classes:
            if whole := class_size(stack, node_class, key):
                for team in filter(asked.get, asked):
                    fractions[team][node_class] = asked[team] / max(whole, sum(asked.values()))
    found = {
        team: {node_class: _part(_capacity(stack, node_class), fraction) for node_class, fraction in own.items()}
        for team, own in fractions.items()
    }
    # A driver is a small part of a job, so at most half of the drivers' pools is guaranteed.
    largest = {team: max(own.values()) for team, own in fractions.items() if own}
    for team, fraction in largest.items():
        part = _part(_capacity(stack, "driver"), fraction / 2 / max(1, sum(largest.values())))
        found[team]["driver"] = max(part, _LEAST_FOR_DRIVERS, key=lambda share: share.cpu_millicores)
    return found


def _part(whole: Resources, fraction: float) -> Resources:
    return Resources(
        *(math.floor(amount * fraction + 1e-6) for amount in (whole.cpu_millicores, whole.memory_mib, whole.gpus))
    )
