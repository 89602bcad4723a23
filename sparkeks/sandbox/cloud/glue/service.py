"""Answers Glue's HTTP requests."""

import json
import threading
import uuid
from collections.abc import Callable

from botocore import xform_name
from werkzeug.wrappers import Request, Response

from sparkeks.sandbox.cloud.api import AwsError, Json
from sparkeks.sandbox.cloud.glue import databases, functions, limits, partitions, tables
from sparkeks.sandbox.cloud.glue.store import Catalog, Database
from sparkeks.sandbox.instance import ACCOUNT

_TARGET = "AWSGlue."
# An operation is answered by the function that has the name of its method in boto3, such as `get_table`.
_FUNCTIONS = vars(databases) | vars(tables) | vars(partitions) | vars(functions)


class Glue:
    """Holds the account's catalog for each region. Calls take effect one at a time."""

    def __init__(self) -> None:
        self._regions: dict[str, dict[str, Database]] = {}
        self._lock = threading.Lock()

    def answer(self, region: str, operation: str, request: Json, shows: Callable[[str], bool] = lambda _: True) -> Json:
        """Return the reply, or raise an `AwsError`. `shows` is as in `Catalog`."""
        if operation not in limits.model().operation_names or not (function := _FUNCTIONS.get(xform_name(operation))):
            raise AwsError("UnknownOperationException", f"The emulator does not implement Glue's {operation}.")
        limits.check(operation, request)
        if request.get("CatalogId", ACCOUNT) != ACCOUNT:
            raise AwsError("AccessDeniedException", f"The emulator has only the catalog of the account {ACCOUNT}.")
        with self._lock:
            return dict(function(Catalog(ACCOUNT, self._regions.setdefault(region, {}), shows), request))


def operation_of(request: Request) -> str | None:
    """Return None if the request is not for Glue."""
    target = request.headers.get("X-Amz-Target", "")
    return target.removeprefix(_TARGET) if target.startswith(_TARGET) else None


def response(outcome: Json | AwsError) -> Response:
    headers, content_type = {"x-amzn-RequestId": str(uuid.uuid4())}, "application/x-amz-json-1.1"
    if isinstance(outcome, AwsError):
        error = {"__type": outcome.code, "Message": str(outcome)}
        return Response(json.dumps(error), outcome.status, headers, content_type)
    return Response(json.dumps(outcome), 200, headers, content_type)
