"""Prices the nodes that a run's driver and executors were on."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sparkeks.base.findings import UserError
from sparkeks.model.catalogue import Catalogue, load_catalogue
from sparkeks.model.platform import Platform
from sparkeks.model.prices import other_region
from sparkeks.model.project import aws_settings, find_project
from sparkeks.report.aggregate import Node
from sparkeks.report.attempt import Attempt, Pod

HOUR_MS = 3_600_000


@dataclass(frozen=True)
class NodeUse:
    instance_type: str
    count: int
    hours: float
    usd_per_hour: float | None
    usd: float | None


@dataclass(frozen=True)
class Cost:
    usd: float | None
    basis: str  # which prices these are, or why there is no cost
    nodes: list[NodeUse]


@dataclass(frozen=True)
class PriceList:
    """Hourly prices. The user's own take precedence over the catalogue's."""

    catalogue: Catalogue
    own: Mapping[str, float]
    region: str | None = None  # where the run was, if that is known

    @classmethod
    def of(cls, own: Mapping[str, float], platform: Platform | None, stack: str | None = None) -> "PriceList":
        """Return the prices in the platform's region or, without a platform, in the region of the project's stack."""
        project = find_project()
        region = platform.region if platform else aws_settings(project, stack).get("region") if project else None
        catalogue = load_catalogue(project).for_region(region)
        if platform and platform.prices_region == region != catalogue.prices_region:
            # A member has no project, but the platform holds the prices of its pools' types.
            types = {instance.name: instance for pool in platform.pools for instance in pool.instance_types}
            catalogue = replace(catalogue, types=types, prices_region=platform.region, prices_date=platform.prices_date)
        return cls(catalogue, own, region)

    def __post_init__(self) -> None:
        for name, price in self.own.items():
            if not (isinstance(price, int | float) and 0 <= price < math.inf):
                fix = "give US dollars an hour, as a number of 0 or more"
                raise UserError(f"{price!r} is not a price for {name}", fix, code="price")

    def hourly(self, instance_type: str) -> float | None:
        listed = self.catalogue.types.get(instance_type)
        return self.own.get(instance_type, listed.usd_per_hour if listed else None)

    def source(self, instance_types: Collection[str]) -> str:
        given = sorted(name for name in instance_types if name in self.own)
        sources = [f"your prices for {', '.join(given)}"] if given else []
        if not given or len(given) < len(instance_types):
            listed = f"{self.catalogue.prices_region} on-demand prices of {self.catalogue.prices_date}"
            sources.append(listed + other_region(self.catalogue.prices_region, self.region))
        return ", else ".join(sources)


def no_price(instance_types: Iterable[str]) -> str:
    return f"no price is known for {', '.join(sorted(instance_types))}; give one with --price TYPE=USD"


def spans(pods: Iterable[Pod]) -> dict[Node, tuple[int, int]]:
    """Return the times at which the pods first and last used each node."""
    found: dict[Node, tuple[int, int]] = {}
    for pod in pods:
        if pod.node:
            first, last = found.get(pod.node, (pod.start, pod.end))
            found[pod.node] = (min(first, pod.start), max(last, pod.end))
    return found


def cost(attempts: Sequence[Attempt], prices: PriceList) -> Cost:
    """Price each node as a whole, from the time that an attempt first used it to the time that it last did."""
    held: dict[Node, float] = {}
    for attempt in attempts:
        for node, (start, end) in spans(attempt.pods).items():
            held[node] = held.get(node, 0) + (end - start) / HOUR_MS

    nodes = []
    for name in sorted({node.instance_type for node in held}):
        hours = [time for node, time in held.items() if node.instance_type == name]
        price = prices.hourly(name)
        usd = None if price is None else round(price * sum(hours), 6)
        nodes.append(NodeUse(name, len(hours), round(sum(hours), 6), price, usd))

    pods = [pod for attempt in attempts for pod in attempt.pods]
    if unknown := sum(pod.node is None for pod in pods):
        if not held:
            return Cost(None, "the log names no EC2 nodes; jobs on a sparkeks image record them", nodes)
        return Cost(None, f"the log names no node for {unknown} of the run's {len(pods)} pods", nodes)
    if unpriced := [use.instance_type for use in nodes if use.usd is None]:
        return Cost(None, no_price(unpriced), nodes)
    source = prices.source([use.instance_type for use in nodes])
    return Cost(round(sum(use.usd or 0 for use in nodes), 6), f"whole nodes, at {source}", nodes)
