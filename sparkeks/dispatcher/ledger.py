"""Counts what teams hold of their quotas and of the pools' limits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

UNLIMITED = 2**50


class Amount(NamedTuple):
    cpu_millicores: int = 0
    memory_mib: int = 0
    gpus: int = 0

    def plus(self, other: "Amount", times: int = 1) -> "Amount":
        return Amount(self[0] + other[0] * times, self[1] + other[1] * times, self[2] + other[2] * times)

    def minus(self, other: "Amount") -> "Amount":
        """Subtract, but never go below zero."""
        return Amount(max(0, self[0] - other[0]), max(0, self[1] - other[1]), max(0, self[2] - other[2]))

    def holds(self, each: "Amount") -> int:
        """Return how many times `each` fits in this amount."""
        return min((have // want for have, want in zip(self, each, strict=True) if want), default=UNLIMITED)


NOTHING = Amount()
Charges = list[tuple[str, Amount]]  # by pool


@dataclass(frozen=True)
class Pods:
    """Pods of one size."""

    count: int
    each: Amount
    # What one takes of each pool that it can run in, the first choice first. A pool's limit counts whole nodes, so this
    # is the pod's share of a node. Empty for a pod that no pool serves.
    costs: tuple[tuple[str, Amount], ...] = ()


@dataclass(frozen=True)
class Limits:
    quotas: Mapping[str, Amount]
    pools: Mapping[str, Amount] = field(default_factory=dict)
    classes: Mapping[str, str] = field(default_factory=dict)  # of each pool
    # By team and class: the part of that class's limits that other teams cannot take.
    guaranteed: Mapping[tuple[str, str], Amount] = field(default_factory=dict)


def total(groups: Iterable[Pods]) -> Amount:
    amount = NOTHING
    for pods in groups:
        amount = amount.plus(pods.each, pods.count)
    return amount


class Ledger:
    """The quota and pool capacity that is left. An amount is negative where more was charged than there is."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.teams = dict(limits.quotas)
        self._pools = dict(limits.pools)
        self._shares = defaultdict(Amount, limits.guaranteed)
        # Of each class, what is neither in use nor guaranteed.
        self._common: dict[str, Amount] = defaultdict(Amount)
        for pool, limit in limits.pools.items():
            self._common[limits.classes[pool]] = self._common[limits.classes[pool]].plus(limit)
        for (_, node_class), share in limits.guaranteed.items():
            self._common[node_class] = self._common[node_class].plus(share, -1)

    def has_quota(self, team: str, need: Amount) -> bool:
        return self.teams[team].holds(need) > 0

    def spread(self, team: str, groups: Iterable[Pods], times: int = 1) -> tuple[Charges, Pods | None]:
        """Fill the pools as the autoscaler will. Return the charges, and the first pods that find no room.

        Those are charged to each of their pools, so that smaller pods do not take what little is left there.
        """
        charges: Charges = []
        short = None
        for pods in groups:
            left = pods.count * times if pods.costs else 0
            for pool, cost in pods.costs:
                if left and (count := min(left, self._room(team, pool, cost, charges))) > 0:
                    charges.append((pool, NOTHING.plus(cost, count)))
                    left -= count
            if left:
                short = short or pods
                charges += [(pool, NOTHING.plus(cost, left)) for pool, cost in pods.costs]
        return charges, short

    def _room(self, team: str, pool: str, cost: Amount, charged: Charges) -> int:
        node_class = self._limits.classes[pool]
        in_pool = self._pools[pool]
        in_class = self._common[node_class].minus(NOTHING).plus(self._shares[team, node_class].minus(NOTHING))
        for other, amount in charged:
            if other == pool:
                in_pool = in_pool.plus(amount, -1)
            if self._limits.classes[other] == node_class:
                in_class = in_class.plus(amount, -1)
        return min(in_pool.holds(cost), in_class.holds(cost))

    def is_guaranteed(self, team: str, charges: Charges) -> bool:
        """Say whether what is left of the team's guaranteed share covers all these charges."""
        by_class: dict[str, Amount] = defaultdict(Amount)
        for pool, amount in charges:
            by_class[self._limits.classes[pool]] = by_class[self._limits.classes[pool]].plus(amount)
        return all(self._shares[team, node_class].holds(amount) > 0 for node_class, amount in by_class.items())

    def charge(self, team: str, need: Amount, charges: Charges) -> None:
        self.teams[team] = self.teams[team].plus(need, -1)
        for pool, amount in charges:
            node_class = self._limits.classes[pool]
            share = self._shares[team, node_class]
            self._pools[pool] = self._pools[pool].plus(amount, -1)
            self._common[node_class] = self._common[node_class].plus(amount.minus(share.minus(NOTHING)), -1)
            self._shares[team, node_class] = share.plus(amount, -1)

    def add(self, team: str, groups: tuple[Pods, ...], times: int = 1) -> None:
        self.charge(team, total(groups), self.spread(team, groups, times)[0])
