"""Fits a role's statements into as few policies as IAM's size limits allow."""

from collections.abc import Iterable, Sequence

from sparkeks.model.aws.iam import Statement, document

# Characters without white space, from "IAM and AWS STS quotas". The first is for all of a role's inline policies.
INLINE_SIZE = 10_240
MANAGED_SIZE = 6_144


def pack(statements: Iterable[Statement]) -> list[list[Statement]]:
    """Return the inline policy, then the managed ones. They fill in order, so a new statement changes only the last."""
    policies: list[list[Statement]] = [[]]
    for statement in statements:
        unnamed = {key: value for key, value in statement.items() if key != "Sid"}
        grown = _with(policies[-1], unnamed)
        if len(document(grown)) <= (MANAGED_SIZE if len(policies) > 1 else INLINE_SIZE):
            policies[-1] = grown
        else:
            policies.append([unnamed])
    return policies


def _with(policy: Sequence[Statement], new: Statement) -> list[Statement]:
    for index, old in enumerate(policy):
        if merged := _merge(old, new):
            return [*policy[:index], merged, *policy[index + 1 :]]
    return [*policy, new]


def _merge(a: Statement, b: Statement) -> Statement | None:
    """Merge two statements that differ only in resources or in one `StringLike` key's patterns, or return None."""
    differing = {key for key in a.keys() | b.keys() if a.get(key) != b.get(key)}
    if differing <= {"Resource"}:
        return {**a, "Resource": _union(a["Resource"], b["Resource"])}
    if differing != {"Condition"}:
        return None
    first, second = dict(a.get("Condition", {})), dict(b.get("Condition", {}))
    like, other = first.pop("StringLike", {}), second.pop("StringLike", {})
    if first != second or len(like) != 1 or like.keys() != other.keys():
        return None
    return {**a, "Condition": {**first, "StringLike": {key: _union(like[key], other[key]) for key in like}}}


def _union(a: Sequence[str], b: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*a, *b]))
