"""The other objects in a job's file, and the objects that a job expects to find in the cluster."""

import base64
import re
from collections.abc import Collection, Iterator

from sparkeks.base import names
from sparkeks.base.findings import Finding, one_of
from sparkeks.base.rules import rule
from sparkeks.jobs.checks import limits
from sparkeks.spec.checks import check
from sparkeks.spec.job import Keys, texts
from sparkeks.spec.objects import CLAIM, CONFIG_MAP, CREATED, DATA_SECTIONS, SECRET, Other
from sparkeks.spec.references import references
from sparkeks.spec.spelling import likely
from sparkeks.spec.view import JobView

APPLY_THE_FILE = "ask an admin to apply the whole file: `sparkeks render --upload FILE | kubectl apply -f -`"


def mistakes(other: Other) -> Iterator[Finding]:
    """Yield what the API server would refuse, or no pod would mount, in an object that `submit` creates."""
    if other.kind not in CREATED:
        return
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", other.name):
        message = f"`{other.name[:100]}` is not a valid name" if other.name else f"this {other.kind} has no name"
        fix = "give it a metadata.name of lowercase letters, digits, `-` and `.`"
        yield other.finding(("metadata", "name"), "error", "name", message, fix)
    yield from _claim(other) if other.kind == CLAIM else _entries(other)
    for keys, text in (each for name in DATA_SECTIONS for each in texts(other.section(name), (name,))):
        # A SQL file can get such a variable from the job's arguments.
        if (found := re.search(r"\$\{sparkeks\.\w+\}", text)) and not str(keys[-1]).endswith(".sql"):
            message = f"the job would read {found[0]} as it is written, since other jobs may share the {other}"
            yield other.finding(keys, "error", "placeholder", message, "pass it in the job's arguments or env")


def _entries(other: Other) -> Iterator[Finding]:
    size = 0
    for section in DATA_SECTIONS:
        for key, value in other.section(section).items():
            at: Keys = (section, key)
            if not isinstance(value, str | None):
                message = f"the value of {key} in the {other} is not text"
                yield other.finding(at, "error", "wrong-type", message, "put the value in quotes")
            elif section == "binaryData" or (other.kind, section) == (SECRET, "data"):
                try:
                    size += len(base64.b64decode((value or "").replace("\n", ""), validate=True))
                except ValueError:
                    fix = f"encode it, or move it under {'stringData' if other.kind == SECRET else 'data'}"
                    message = f"the value of {key} in the {other} is not Base64"
                    yield other.finding(at, "error", "bad-value", message, fix)
            else:
                size += limits.size_of(value or "")
    if size > limits.CONFIG_MAP_BYTES:
        message = limits.exceeds(f"the {other}", size, limits.CONFIG_MAP_BYTES, "Kubernetes allows")
        yield other.finding((), "error", "size-limit", message, limits.USE_A_FILE)


def _claim(other: Other) -> Iterator[Finding]:
    spec = other.section("spec")
    if other.is_shareable and not spec.get("volumeName") and spec.get("storageClassName") == names.STORAGE_CLASS:
        message = f"the {other} asks for access from several nodes, but the class {names.STORAGE_CLASS} is EBS"
        fix = "use a storage class or a PersistentVolume of a shared file system, such as EFS, which an admin must add"
        yield other.finding(("spec", "accessModes"), "error", "shared-claim", message, fix)


def is_created(other: Other, teams: Collection[str]) -> bool:
    """Return whether `submit` creates it, given the namespaces of the file's jobs."""
    return other.kind in CREATED and other.namespace in ("", *teams)


@rule("other-kinds", "`submit` does not create or change [an object in the file](jobs.md#other-objects-in-the-file)")
def not_created(other: Other) -> Finding:
    if other.kind in CREATED:
        message = f"submit does not create the {other}: its namespace, {other.namespace}, is not the job's"
        fix = "remove its metadata.namespace, since a pod can use only objects of its own namespace"
        return other.finding(("metadata", "namespace"), "warning", "other-kinds", message, fix)
    message = f"submit does not create the {other}: besides jobs, it creates only ConfigMaps, Secrets and claims"
    if driver := other.section("spec").get("csi"):
        name = driver.get("driver") if isinstance(driver, dict) else None
        message += f"; the volume also needs the CSI driver {name}" if name and name != "ebs.csi.aws.com" else ""
    return other.finding(("kind",), "warning", "other-kinds", message, APPLY_THE_FILE)


def needs_an_admin(other: Other) -> Finding:
    message = f"submit creates the {other} if it is missing, which admins may do, but not a team's members"
    return other.finding(("kind",), "note", "other-kinds", message, f"before a member's first run, {APPLY_THE_FILE}")


@check
def keys(job: JobView) -> None:
    """A missing key is only a warning, since an object of that name may be in the cluster with other keys."""
    for at, kind, name, key in references(job):
        if key and kind in (CONFIG_MAP, SECRET) and (other := job.beside(kind, name)) and key not in other.data:
            message = f"the {other} in this file has no key {key}, so the pod would not start"
            job.warn(at, "missing-object", message, use_a_key(key, list(other.data)))


def use_a_key(key: str, held: list[str]) -> str:
    return f"use {likely(key, held) or one_of(held[:20])}" if held else "add the key to it"


@rule("missing-object", "The job needs an object, such as a Secret or a claim, that is not in its file or the cluster")
def expected(job: JobView) -> list[Finding]:
    """`check` cannot see the cluster, so it says what `submit` will look for there."""
    absent = {
        (kind, name): at for at, kind, name, _ in references(job) if kind in CREATED and not job.beside(kind, name)
    }
    if not absent:
        return []
    listed = ", ".join(f"{kind} {name}" for kind, name in absent)
    message = f"the job needs these objects in the namespace {job.team.name}: {listed}"
    fix = "create them before you submit the job, or add them to this file"
    return [job.finding("note", next(iter(absent.values())), "missing-object", message, fix)]
