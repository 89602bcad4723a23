"""Keeps a second dispatcher from admitting too, as when a node is cut off and its pod is replaced."""

import time
from datetime import UTC, datetime

from sparkeks.base import names
from sparkeks.dispatcher.api import Api, Refused

_PATH = f"/apis/coordination.k8s.io/v1/namespaces/{names.DISPATCHER_NAMESPACE}/leases/{names.DISPATCHER}"
DURATION_S = 20
_RENEW_S = 5


class Lost(BaseException):
    """Another dispatcher has taken the lease, so this one's copies of the objects are out of date."""


class Lease:
    def __init__(self, api: Api, identity: str) -> None:
        self._api, self._identity = api, identity
        self._renewed: float | None = None
        # Another holder's renewals are timed by our own clock, so the two clocks need not agree.
        self._seen = "", 0.0

    def acquire(self) -> bool:
        lease, now = self._api.call("GET", _PATH), time.monotonic()
        version = lease["metadata"]["resourceVersion"]
        if self._seen[0] != version:
            self._seen = version, now
        holder = lease.get("spec", {}).get("holderIdentity")
        if holder not in (None, "", self._identity) and now - self._seen[1] < DURATION_S:
            return False
        return self._write(version, self._identity)

    def keep(self) -> None:
        """Renew the lease if that is due, or raise `Lost`. Call it before each write."""
        if self._renewed is None or time.monotonic() - self._renewed > _RENEW_S:
            lease = self._api.call("GET", _PATH)
            ours = lease["spec"].get("holderIdentity") == self._identity
            if not (ours and self._write(lease["metadata"]["resourceVersion"], self._identity)):
                raise Lost

    def release(self) -> None:
        lease = self._api.call("GET", _PATH)
        if lease["spec"].get("holderIdentity") == self._identity:
            self._write(lease["metadata"]["resourceVersion"], None)

    def _write(self, version: str, holder: str | None) -> bool:
        started, stamp = time.monotonic(), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec = {"holderIdentity": holder, "leaseDurationSeconds": DURATION_S, "renewTime": stamp}
        try:
            self._api.call("PATCH", _PATH, {"metadata": {"resourceVersion": version}, "spec": spec})
        except Refused as error:
            if error.status != 409:
                raise
            return False
        self._renewed = started
        return True
