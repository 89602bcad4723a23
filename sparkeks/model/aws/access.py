"""Who may use the cluster. EKS allows one access entry for each principal."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class AccessEntry:
    arn: str
    admin: bool = False
    groups: tuple[str, ...] = ()


def principal_key(arn: str) -> str:
    """Return a key, valid as a tag value, that is the same for a role and its sessions in any path or case."""
    _, _, _, _, account, resource = arn.split(":", 5)
    kind, *path = resource.split("/")
    if kind == "assumed-role":
        kind, path = "role", path[:1]
    return re.sub(r"[^\w+=.@/-]", "_", "/".join([account, kind, *path[-1:]])).lower()


def entries(admins: Iterable[str], groups: Mapping[str, Iterable[str]], creator: str) -> dict[str, AccessEntry]:
    """Return the access entries by principal key. EKS makes the creator's itself, and refuses a second one."""
    found = {principal_key(arn): AccessEntry(arn, admin=True) for arn in admins}
    for group, members in groups.items():
        for arn in members:
            entry = found.get(principal_key(arn), AccessEntry(arn))
            found[principal_key(arn)] = AccessEntry(entry.arn, entry.admin, tuple(sorted({*entry.groups, group})))
    return {key: entry for key, entry in found.items() if key != creator}
