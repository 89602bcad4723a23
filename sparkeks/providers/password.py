"""A password that is made once and then kept, encrypted, in the stack's state.

State records this module's import path: it must not move.
"""

import secrets
from typing import Any

import pulumi
from pulumi import dynamic


class PasswordProvider(dynamic.ResourceProvider):
    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        return dynamic.CreateResult("password", {"value": secrets.token_urlsafe(24)})

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.DiffResult:
        # Pulumi would otherwise update it whenever the pickled provider differs, as after a Python upgrade.
        return dynamic.DiffResult(changes=False)


class Password(dynamic.Resource, module="sparkeks", name="Password"):
    """A password of 32 random characters. `pulumi up --replace URN` makes another."""

    value: pulumi.Output[str]

    def __init__(self, name: str, opts: pulumi.ResourceOptions | None = None) -> None:
        secret = pulumi.ResourceOptions(additional_secret_outputs=["value"])
        super().__init__(PasswordProvider(), name, {"value": None}, pulumi.ResourceOptions.merge(opts, secret))
