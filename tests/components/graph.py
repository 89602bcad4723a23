"""Questions about a plan, and a small reader of IAM policies."""

import json
from fnmatch import fnmatchcase


def kind(resource):
    return resource.type.rpartition(":")[2]


def select(resources, type_suffix, name="*"):
    return [r for r in resources if r.type.endswith(type_suffix) and fnmatchcase(r.name, name)]


def one(resources, type_suffix, name="*"):
    (found,) = select(resources, type_suffix, name)
    return found


def before(resources, resource):
    """The URNs of all that is created before the resource, and so deleted after it."""
    by_urn, seen, todo = {r.urn: r for r in resources}, set(), list(resource.depends_on)
    while todo:
        if (urn := todo.pop()) not in seen:
            seen.add(urn)
            todo += by_urn[urn].depends_on
    return seen


def assert_order(resources, earlier, later):
    assert earlier and later
    for resource in later:
        missing = {r.urn for r in earlier} - before(resources, resource)
        assert not missing, f"{resource.urn} does not wait for {missing}"


def statements(resource):
    return json.loads(resource.inputs["policy"])["Statement"]


def listed(value):
    return value if isinstance(value, list) else [value]


def allows(policy, action, resource, context=None):
    """IAM's evaluation, for Allow statements with StringLike and StringEquals."""

    def holds(operator, key, wanted):
        assert operator in ("StringLike", "StringEquals")
        given = (context or {}).get(key)
        like = operator == "StringLike"
        return given is not None and any(fnmatchcase(given, w) if like else given == w for w in listed(wanted))

    return any(
        s["Effect"] == "Allow"
        and any(fnmatchcase(action, pattern) for pattern in listed(s["Action"]))
        and any(fnmatchcase(resource, pattern) for pattern in listed(s["Resource"]))
        and all(holds(op, key, wanted) for op, tests in s.get("Condition", {}).items() for key, wanted in tests.items())
        for s in policy
    )
