"""Puts pods on new nodes as the autoscaler would in an empty cluster."""

import math
from collections import Counter
from dataclasses import dataclass

from sparkeks.base.sizes import Resources
from sparkeks.jobs.placement.offers import Offer
from sparkeks.model.platform import Pool

_UNLIMITED = 2**62


@dataclass(frozen=True, kw_only=True)
class Nodes:
    """Nodes of one type that each hold the same number of pods."""

    role: str
    pool: str
    instance_type: str
    count: int
    capacity: str
    pods_each: int
    usd_per_hour_each: float | None
    unused: Resources  # on each
    use: float  # the share of a node's allocatable CPU or memory, whichever is larger, that the pods take
    spot_usd_per_hour_each: float | None = None  # of spot nodes, where the region's prices have been fetched


class Placer:
    """Remembers what it has bought, since a pool's limits hold for driver and executors together."""

    def __init__(self, karpenter: bool) -> None:
        self.karpenter = karpenter
        self._bought: dict[str, Resources] = {}
        # Until a round's nodes are launched, Karpenter counts each as the largest type that its first pod allowed.
        self._claimed: dict[str, Resources] = {}
        self._taken: Counter[str] = Counter()  # of each reservation

    def place(
        self, role: str, request: Resources, count: int, tiers: list[list[Offer]], alone: bool = False
    ) -> tuple[list[Nodes], int]:
        """Return the nodes, and how many pods the pools' limits leave out. With `alone`, each pod has its own node."""
        numbers: Counter[tuple[Offer, int]] = Counter()
        while True:
            for tier in tiers:
                if not count:
                    break
                holds = {offer: 1 if alone else held for offer in tier if (held := offer.room.holds(request))}
                count = self._buy(tier[0].pool, holds, count, numbers)
            if not count or self._claimed == self._bought:
                return [_nodes(role, offer, number, request * each) for (offer, each), number in numbers.items()], count
            # The pods that are left get another round, in which the nodes count as what they are.
            self._claimed = dict(self._bought)

    def _buy(self, pool: Pool, holds: dict[Offer, int], count: int, numbers: Counter[tuple[Offer, int]]) -> int:
        """Add that pool's nodes to `numbers`, by offer and pods on each. Return the number of pods left."""
        limits, sizes = pool.limits, {offer: self._size(offer) for offer in holds}
        most = Resources(limits.cpu_millicores, limits.memory_mib or _UNLIMITED, limits.gpus or _UNLIMITED)
        while count:
            claimed = self._claimed.get(pool.name, Resources())
            free = most - claimed
            within = [offer for offer in holds if free.holds(sizes[offer]) and self._left(offer)]
            if not within:
                break
            # A claim that can have a reserved node takes no pod that would make it too large for one.
            reserved = [offer for offer in within if offer.is_reserved]
            within = reserved or [offer for offer in within if not offer.reservation] or within
            offer, each = self._choose(within, holds, count)
            charge = _largest([sizes[offer] for offer in within]) if self.karpenter else sizes[offer]
            number = min(count // each, free.holds(charge), self._left(offer))
            if offer.reservation:
                self._taken[offer.reservation.id] += number
            numbers[offer, each] += number
            count -= number * each
            self._claimed[pool.name] = claimed + charge * number
            self._bought[pool.name] = self._bought.get(pool.name, Resources()) + sizes[offer] * number
        return count

    def _left(self, offer: Offer) -> int:
        reservation = offer.reservation
        return reservation.count - self._taken[reservation.id] if reservation and reservation.count else _UNLIMITED

    def _choose(self, offers: list[Offer], holds: dict[Offer, int], count: int) -> tuple[Offer, int]:
        if self.karpenter:
            # It adds pods to one claim while any type still holds them all, then buys the cheapest such type.
            each = min(count, max(holds[offer] for offer in offers))
            large = [offer for offer in offers if holds[offer] >= each]
            return min([offer for offer in large if not _is_exotic(offer)] or large, key=_price), each
        # Cluster Autoscaler grows one group for all the pods. Least waste means the fewest CPUs.
        offer = min(offers, key=lambda o: (math.ceil(count / holds[o]) * o.instance.vcpu, _price(o)))
        return offer, min(count, holds[offer])

    def _size(self, offer: Offer) -> Resources:
        return offer.pool.charge(offer.instance, "karpenter" if self.karpenter else "cluster-autoscaler")


def _largest(sizes: list[Resources]) -> Resources:
    return Resources(
        max(size.cpu_millicores for size in sizes),
        max(size.memory_mib for size in sizes),
        max(size.gpus for size in sizes),
    )


def _is_exotic(offer: Offer) -> bool:
    """Karpenter launches such a type only where no other will do."""
    return "metal" in offer.instance.size or offer.instance.gpus > 0


def _price(offer: Offer) -> tuple[float, int, bool]:
    return offer.instance.usd_per_hour or math.inf, offer.instance.vcpu, offer.capacity != "spot"


def _nodes(role: str, offer: Offer, count: int, taken: Resources) -> Nodes:
    instance, whole = offer.instance, offer.room + offer.pool.daemons
    use = max(taken.cpu_millicores / whole.cpu_millicores, taken.memory_mib / whole.memory_mib)
    return Nodes(
        role=role,
        pool=offer.pool.name,
        instance_type=instance.name,
        count=count,
        capacity=offer.capacity,
        pods_each=taken.pods,
        usd_per_hour_each=instance.usd_per_hour,
        unused=offer.room - taken,
        use=use,
        spot_usd_per_hour_each=instance.spot_usd_per_hour if offer.capacity == "spot" else None,
    )
