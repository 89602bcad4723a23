"""Looks up capacity reservations, for which the AWS provider has no function. State refers to this module by name."""

import json
from collections.abc import Iterable
from typing import Any

import pulumi
from pulumi import dynamic

from sparkeks.model.platform import Reservation
from sparkeks.model.rules.reservations import from_ec2
from sparkeks.providers.session import session
from sparkeks.providers.teardown import Passive


def describe(ec2: Any, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Describe the reservations one at a time, since one id that EC2 has forgotten would fail a call for all."""
    from botocore.exceptions import ClientError

    found = {}
    for id_ in ids:
        try:
            found[id_] = ec2.describe_capacity_reservations(CapacityReservationIds=[id_])["CapacityReservations"][0]
        except ClientError as error:
            if "InvalidCapacityReservationId" not in error.response["Error"]["Code"]:
                raise
    return found


def _found(props: dict[str, Any]) -> str:
    items = describe(session(props["login"]).client("ec2"), props["ids"])
    known = (from_ec2(items[id_]) if id_ in items else Reservation(id=id_, count=0) for id_ in props["ids"])
    return json.dumps({each.id: each.model_dump(mode="json") for each in known})


class ReservationsProvider(Passive):
    """Each `pulumi up` asks again, since a reservation can be resized, extended or cancelled."""

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        return super().create({**props, "found": _found(props)})

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.DiffResult:
        return super().diff(_id, _olds, {**_news, "found": _found(_news)})

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.UpdateResult:
        return super().update(_id, _olds, {**_news, "found": _found(_news)})


class Reservations(dynamic.Resource, module="sparkeks", name="Reservations"):
    """Inputs: `cluster`, `login`, `ids`, and `found` as None."""

    found: pulumi.Output[str]  # JSON: each `Reservation` by its id
