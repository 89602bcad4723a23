"""Creates the objects in a job's file, and verifies that the others which its pods name exist.

A pod whose Secret, ConfigMap or claim is missing would wait for ever, on a node.
"""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field

from sparkeks.base.findings import Finding
from sparkeks.cluster.kube import Kube, Object, Refused
from sparkeks.jobs.checks.objects import APPLY_THE_FILE, use_a_key
from sparkeks.spec.objects import ACCOUNT, CLAIM, CONFIG_MAP, DATA_SECTIONS, SECRET, Other, resource_of
from sparkeks.spec.references import references
from sparkeks.spec.view import JobView

_FIXES = {
    SECRET: "create it with `kubectl create secret generic {} -n {} ...`, or add it to the job's file",
    CONFIG_MAP: "create it with `kubectl create configmap {} -n {} ...`, or add it to the job's file",
    CLAIM: "ask an admin to create it",
    ACCOUNT: "remove serviceAccount, so that the job uses the team's service account",
}


@dataclass
class Plan:
    """What `submit` will write besides the jobs."""

    new: list[Object] = field(default_factory=list)
    changed: list[Object] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def get(self, kind: str, namespace: str, name: str) -> Object | None:
        wanted = (kind, namespace, name)
        objects = (*self.new, *self.changed)
        return next(
            (o for o in objects if (o["kind"], o["metadata"]["namespace"], o["metadata"]["name"]) == wanted), None
        )

    def apply(self, kube: Kube) -> list[str]:
        """Create and update the objects, and return a line for each."""
        for body in self.new:
            kube.create(resource_of(body["kind"]), body)
        for body in self.changed:
            kube.update(resource_of(body["kind"]), body)
        steps = (("created", self.new), ("replaced", self.changed))
        return [f"{verb} the {each['kind']} {each['metadata']['name']}" for verb, bodies in steps for each in bodies]


def plan(kube: Kube, objects: Iterable[tuple[Other, Object]], *, replace: bool) -> Plan:
    """Decide what to write. Other jobs may use an existing object, so only `replace` changes one, and never a claim."""
    planned = Plan()
    for other, body in objects:
        resource, metadata = resource_of(other.kind), body["metadata"]
        if planned.get(other.kind, metadata["namespace"], other.name):
            continue
        try:
            stored = kube.get(resource, metadata["namespace"], other.name)
            if not stored:
                kube.create(resource, body, dry_run=True)
                planned.new.append(body)
        except Refused as error:
            if error.status != 403:
                raise
            message = f"submit does not create the {other}, because {error.findings[0].message}"
            planned.findings.append(other.finding(("kind",), "warning", "other-kinds", message, APPLY_THE_FILE))
            continue
        if not stored or other.kind == CLAIM or _content(stored) == _content(body):
            continue
        if replace:
            kept = {key: value for key, value in stored.items() if key not in DATA_SECTIONS}
            planned.changed.append(kept | {"kind": other.kind} | {k: body[k] for k in DATA_SECTIONS if k in body})
        elif other.kind == CONFIG_MAP:
            # It may hold the job's query or its dates. A Secret differs whenever its password has been rotated.
            message = f"the {other} in the cluster differs from the one in this file, so the job would get other data"
            fix = "submit with --replace to overwrite it, rename it, or remove it from the file to use the cluster's"
            planned.findings.append(other.finding(("kind",), "error", "other-kinds", message, fix))
        else:
            message = (
                f"the {other} in the cluster differs from the one in this file; the job uses the one in the cluster"
            )
            fix = "submit with --replace to overwrite it"
            planned.findings.append(other.finding(("kind",), "warning", "other-kinds", message, fix))
    return planned


def _content(body: Object) -> dict[str, str]:
    """Return the data of a ConfigMap or Secret as the API server stores it, with `stringData` in base64."""
    plain = {
        key: base64.b64encode((text or "").encode()).decode() for key, text in (body.get("stringData") or {}).items()
    }
    return {key: text or "" for name in ("data", "binaryData") for key, text in (body.get(name) or {}).items()} | plain


def missing(kube: Kube, job: JobView, planned: Plan) -> list[Finding]:
    found: dict[tuple[str, str], Object | None] = {}
    findings: dict[str, Finding] = {}
    for keys, kind, name, key in references(job):
        try:
            if (kind, name) not in found:
                stored = planned.get(kind, job.team.name, name)
                found[kind, name] = stored or kube.get(resource_of(kind), job.team.name, name)
        except Refused:
            continue  # a scheduler's role may create jobs and read nothing else
        if not (stored := found[kind, name]):
            title = "service account" if kind == ACCOUNT else kind
            message = f"there is no {title} {name} in the namespace {job.team.name}"
            fix = APPLY_THE_FILE if job.beside(kind, name) else _FIXES[kind].format(name, job.team.name)
        elif key and key not in (held := list(_content(stored))):
            message, fix = f"the {kind} {name} has no key {key}", use_a_key(key, held)
        else:
            continue
        findings.setdefault(message, job.finding("error", keys, "missing-object", message, fix))
    return list(findings.values())
