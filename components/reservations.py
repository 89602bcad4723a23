"""Looks up the pools' capacity reservations in EC2."""

import json
from collections.abc import Sequence

import pulumi

from sparkeks.model.platform import Pool, Reservation
from sparkeks.model.rules.reservations import unusable
from sparkeks.providers.reservations import Reservations, ReservationsProvider

from .context import Cloud
from .site import Site


def with_reservations(
    owner: pulumi.Resource, name: str, cloud: Cloud, pools: Sequence[Pool], site: Site
) -> pulumi.Output[list[Pool]]:
    if not (ids := sorted({each.id for pool in pools for each in pool.reservations})):
        return site.when_known(lambda _: list(pools))
    props = {"cluster": cloud.cluster_name, "login": dict(cloud.login), "ids": ids, "found": None}
    looked_up = Reservations(ReservationsProvider(), name, props, pulumi.ResourceOptions(parent=owner))

    def completed(pool: Pool, found: str, zones: Sequence[str]) -> Pool:
        # In a plan, `found` is a placeholder.
        if not found.startswith("{"):
            return pool
        known = tuple(Reservation(**json.loads(found)[each.id]) for each in pool.reservations)
        for problem in (p for each in known for p in unusable(each, [i.name for i in pool.instance_types], zones)):
            pulumi.log.warn(f"pool {pool.name}: {problem.message}\n  fix: {problem.fix}", owner)
        return pool.model_copy(update={"reservations": known})

    known = pulumi.Output.all(found=looked_up.found, zones=site.when_known(lambda known: list(known.zones)))
    return known.apply(lambda values: [completed(pool, **values) for pool in pools])
