"""Which AWS identity a stack names, from its `aws:` keys."""

from collections.abc import Mapping
from typing import Any


def stack_login(region: str, aws: Mapping[str, Any]) -> dict[str, Any]:
    """Return the input for `providers.session.session`. Access keys are left out: a stack file encrypts them."""
    login = {"region": region, "profile": aws.get("profile"), "roles": aws.get("assumeRoles")}
    return {key: value for key, value in login.items() if value}
