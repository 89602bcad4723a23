"""Rules for a pool's capacity reservations: as its file describes them, and as EC2 does."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from sparkeks.base.rules import rule
from sparkeks.model.catalogue import Catalogue
from sparkeks.model.platform import Reservation
from sparkeks.model.pools import PoolSpec
from sparkeks.model.problem import Problem
from sparkeks.model.rules import pool_check
from sparkeks.model.settings import Settings
from sparkeks.model.stack import select_types

_OVER = ("expired", "cancelled", "failed", "payment-failed", "unsupported")


@rule("reservation", "A capacity reservation ends soon, has ended, or does not fit its pool or the stack's zones")
@pool_check
def check_reservations(spec: PoolSpec, settings: Settings, catalogue: Catalogue) -> Iterator[Problem]:
    if "reserved" in spec.capacity and not spec.reservations:
        message = "the pool has no reservation to launch nodes from"
        yield Problem(("capacity",), "reservation", message, "list the reservation IDs under `reservations`")
    if spec.reservations and settings.autoscaler != "karpenter":
        message = "only Karpenter can start nodes from a reservation and fall back to other capacity"
        fix = (
            "remove `reservations`; an On-Demand node group automatically uses an open reservation that matches its "
            "type and zone"
        )
        yield Problem(("reservations",), "reservation", message, fix)
        return
    network, ids = settings.network, [each.id for each in spec.reservations]
    types = [instance.name for instance in select_types(catalogue, spec.families, spec.sizes)]
    zones = () if isinstance(network.zones, int) else network.zones
    for index, each in enumerate(spec.reservations):
        if each.id in ids[:index]:
            yield Problem(("reservations", index), "reservation", f"{each.id} is listed twice", "remove one")
        for problem in unusable(Reservation(**each.model_dump()), types, zones):
            yield Problem(("reservations", index), "reservation", problem.message, problem.fix, problem.severity)


def unusable(reservation: Reservation, types: Collection[str], zones: Collection[str]) -> Iterator[Problem]:
    """Yield the reason why a reservation cannot be used, if any. `zones` is empty where the stack's are not known.

    An ended reservation is only a warning, so that time passing never stops a `pulumi up`.
    """
    id_, name, last = reservation.id, reservation.instance_type, reservation.last_use
    if reservation.count == 0 or (last and last <= datetime.now(UTC)):
        what = f"ended on {last:%Y-%m-%d at %H:%M} UTC" if reservation.count != 0 else "has ended or does not exist"
        yield Problem((), "reservation", f"{id_} {what}, so no nodes can be launched from it", "remove it", "warning")
    elif name and types and name not in types:
        family, _, size = name.partition(".")
        message = f"{id_} reserves {name}, which is not one of the pool's instance types"
        yield Problem((), "reservation", message, f"add {family} to `families` and {size} to `sizes`")
    elif reservation.zone and zones and reservation.zone not in zones:
        message = f"{id_} is in {reservation.zone}, and the stack has subnets only in {', '.join(zones)}"
        fix = (
            f"deploy a new stack that includes that zone: write `zone: {reservation.zone}` here, "
            "or list the zone under `network`"
        )
        yield Problem((), "reservation", message, fix)


def from_ec2(item: Mapping[str, Any]) -> Reservation:
    """Read an item of DescribeCapacityReservations. A reservation that is over has the count 0."""
    # A block that has not begun holds no instances yet, and a tag says how many it will.
    tags = {tag["Key"]: tag["Value"] for tag in item.get("Tags", ())}
    count = item["TotalInstanceCount"] or int(tags.get("aws:ec2capacityreservation:incrementalRequestedQuantity", 0))
    return Reservation(
        id=item["CapacityReservationId"],
        instance_type=item["InstanceType"],
        zone=item["AvailabilityZone"],
        count=0 if item["State"] in _OVER else count or None,
        type=item.get("ReservationType", "default"),
        starts=item.get("StartDate"),
        ends=item.get("EndDate"),
    )
