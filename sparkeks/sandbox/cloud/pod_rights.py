"""Decides whether the IAM policies of a pod's role allow a call. The emulator enforces this for Glue alone.

Conditions are not evaluated: a statement that has one counts if it allows, and is ignored if it denies.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from moto.iam.models import iam_backends

from sparkeks.sandbox.cloud.actions import Need
from sparkeks.sandbox.cloud.api import AwsError, Json


class PodRights:
    def __init__(self, caller: str) -> None:
        """`caller` is the ARN of the role's session. A role that has been deleted may do nothing."""
        _, partition, _, _, account, session = caller.split(":", 5)
        iam = iam_backends[account][partition]
        self._caller = caller
        self._granted: list[Json] = []
        self._boundary: list[Json] | None = None
        if role := next((each for each in list(iam.roles.values()) if each.name == session.split("/")[1]), None):
            attached = [_default_version(policy) for policy in list(role.managed_policies.values())]
            self._granted = _statements([*role.policies.values(), *attached])
            if boundary := iam.managed_policies.get(role.permissions_boundary_arn or ""):
                self._boundary = _statements([_default_version(boundary)])

    def allows(self, need: Need) -> bool:
        return self._refusal(need) is None

    def require(self, needs: Iterable[Need]) -> None:
        for need in needs:
            if reason := self._refusal(need):
                denied = (
                    f"User: {self._caller} is not authorized to perform: {need.action} on resource: {need.resource}"
                )
                raise AwsError("AccessDeniedException", f"{denied} {reason}")

    def _refusal(self, need: Need) -> str | None:
        for kind, statements in (("identity-based policy", self._granted), ("permissions boundary", self._boundary)):
            if statements is None:
                continue
            applying = [statement for statement in statements if _applies(statement, need)]
            if any(each["Effect"] == "Deny" and "Condition" not in each for each in applying):
                return f"with an explicit deny in its {kind}"
            if not any(each["Effect"] == "Allow" for each in applying):
                return f"because no {kind} allows the {need.action} action"
        return None


def _default_version(policy: Any) -> str:
    return str(next(each.document for each in policy.versions if each.version_id == policy.default_version_id))


def _statements(documents: Iterable[str]) -> list[Json]:
    return [statement for text in documents for statement in _as_list(json.loads(text)["Statement"])]


def _applies(statement: Json, need: Need) -> bool:
    has_action = _covers(statement, "Action", need.action, re.IGNORECASE)
    return has_action and _covers(statement, "Resource", need.resource, re.NOFLAG)


def _covers(statement: Json, element: str, value: str, flags: re.RegexFlag) -> bool:
    is_inverted = element not in statement
    patterns = _as_list(statement[f"Not{element}" if is_inverted else element])
    expressions = (re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".") for pattern in patterns)
    is_listed = any(re.fullmatch(expression, value, flags) for expression in expressions)
    return not is_listed if is_inverted else is_listed


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
