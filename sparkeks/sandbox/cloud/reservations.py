"""EC2's capacity reservations, which moto lacks. An instance uses one by carrying its id in a tag."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime

from moto.ec2.models import ec2_backends
from werkzeug.wrappers import Response

from sparkeks.sandbox.cloud.api import RESERVATION_TAG, Json, xml
from sparkeks.sandbox.instance import ACCOUNT


class Reservations:
    def __init__(self) -> None:
        self._held: dict[str, Json] = {}

    def answer(self, region: str, form: Mapping[str, str]) -> Response | None:
        """Answer a call about capacity reservations, or return None for any other."""
        action = form.get("Action")
        ids = [value for key, value in form.items() if key.startswith("CapacityReservationId")]
        if action not in ("CreateCapacityReservation", "DescribeCapacityReservations", "CancelCapacityReservation"):
            return None
        if not self._held.keys() >= set(ids):
            error = {"Code": "InvalidCapacityReservationId.NotFound", "Message": "There is no such reservation"}
            return Response(xml({"Response": {"Errors": {"Error": error}}}), 400)
        reply: Json = {"return": "true"}
        if action == "CreateCapacityReservation":
            reply = {"capacityReservation": self._described(region, self._create(form))}
        elif action == "CancelCapacityReservation":
            self._held[ids[0]]["state"] = "cancelled"
        else:
            reply = {"capacityReservationSet": [self._described(region, id_) for id_ in ids or self._held]}
        return Response(xml({f"{action}Response": reply}), mimetype="text/xml")

    def _create(self, form: Mapping[str, str]) -> str:
        id_ = f"cr-{uuid.uuid4().hex[:17]}"
        self._held[id_] = {
            "capacityReservationId": id_,
            "ownerId": ACCOUNT,
            "instanceType": form["InstanceType"],
            "instancePlatform": form["InstancePlatform"],
            "availabilityZone": form["AvailabilityZone"],
            "tenancy": form.get("Tenancy", "default"),
            "totalInstanceCount": int(form["InstanceCount"]),
            "state": "active",
            "instanceMatchCriteria": form.get("InstanceMatchCriteria", "open"),
            "reservationType": "default",
            "startDate": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "endDate": form.get("EndDate"),
        }
        return id_

    def _described(self, region: str, id_: str) -> Json:
        tags = (tag for each in ec2_backends[ACCOUNT][region].all_running_instances() for tag in each.get_tags())
        used = sum((tag["key"], tag["value"]) == (RESERVATION_TAG, id_) for tag in tags)
        return {**self._held[id_], "availableInstanceCount": self._held[id_]["totalInstanceCount"] - used}
