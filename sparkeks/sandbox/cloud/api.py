"""What the emulated services share."""

import re
import threading
from functools import cache
from typing import Any
from xml.sax.saxutils import escape

import boto3

Json = dict[str, Any]

# The name of every role session that the stand-in for Pod Identity starts.
POD_SESSION = "pod"
# On an instance: the capacity reservation that it uses.
RESERVATION_TAG = "sandbox/reservation"


class AwsError(Exception):
    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code, self.status = code, status


def not_found(what: str) -> AwsError:
    return AwsError("ResourceNotFoundException", f"No such resource: {what}", 404)


def signed_for(authorization: str) -> tuple[str, str]:
    """Return the region and the service in an Authorization header. Both are empty if the request is not signed."""
    found = re.search(r"/([a-z0-9-]+)/([a-z0-9-]+)/aws4_request", authorization)
    return (found[1], found[2]) if found else ("", "")


_CLIENTS = threading.Lock()


@cache
def client(service: str, region: str) -> Any:
    """Return a client of the emulator. Clients are safe across threads, but making one is not."""
    with _CLIENTS:
        return boto3.client(service, region)


def xml(value: Any) -> str:
    """Format a value as in EC2's replies."""
    if isinstance(value, dict):
        return "".join(f"<{key}>{xml(inner)}</{key}>" for key, inner in value.items() if inner is not None)
    if isinstance(value, list):
        return "".join(f"<item>{xml(inner)}</item>" for inner in value)
    return escape(str(value))
