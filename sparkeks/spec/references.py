"""The Secrets, ConfigMaps, claims and service accounts that a job's pods name."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sparkeks.spec.job import DNS_LABEL, Keys, dig, texts
from sparkeks.spec.objects import ACCOUNT, CLAIM, CONFIG_MAP, SECRET
from sparkeks.spec.view import ROLES, JobView
from sparkeks.spec.volumes import ON_DEMAND

# By the last keys of the text that names one, without list indexes.
_FIELDS = {
    SECRET: ("secretKeyRef.name", "secretRef.name", "secret.secretName", "secret.name", "secrets.name"),
    CONFIG_MAP: (
        *("configMapKeyRef.name", "configMapRef.name", "configMap.name", "configMaps.name"),
        *("sparkConfigMap", "hadoopConfigMap"),
    ),
    CLAIM: ("persistentVolumeClaim.claimName",),
    ACCOUNT: tuple(f"{role}.serviceAccount" for role in ROLES),
}


class Reference(NamedTuple):
    keys: Keys
    kind: str
    name: str
    key: str | None = None


def references(job: JobView) -> Iterator[Reference]:
    """Yield each reference, except to the team's own account and to names that Spark fills in for each pod."""
    for each in _named(job):
        is_plain = all(map(DNS_LABEL.fullmatch, each.name.split(".")))
        if is_plain and (each.kind, each.name) != (ACCOUNT, job.team.service_account):
            yield each


def _named(job: JobView) -> Iterator[Reference]:
    mounted = {mount["name"] for role in ROLES for mount in _mounts(job.spec[role])}
    for keys, text in texts(job.spec):
        holder, path = dig(job.spec, *keys[:-1]), "." + ".".join(key for key in keys if isinstance(key, str))
        if keys[0] == "sparkConf":
            yield from _in_setting(keys, str(keys[1]), text.strip())
        elif keys[0] == "volumes" and job.get(*keys[:2], "name") not in mounted:
            continue  # the operator leaves it out
        elif keys[1:2] == ("envSecretKeyRefs",) and keys[-1] == "name":
            yield Reference(keys, SECRET, text, holder["key"])
        elif not dig(holder, "optional") and text != ON_DEMAND:
            kinds = (kind for kind, fields in _FIELDS.items() if path.endswith(tuple(f".{end}" for end in fields)))
            yield from (Reference(keys, kind, text, dig(holder, "key")) for kind in kinds)


def _mounts(role: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for container in (role, *role.get("sidecars", ()), *role.get("initContainers", ())):
        yield from container.get("volumeMounts", ())


def _in_setting(keys: Keys, setting: str, value: str) -> Iterator[Reference]:
    for role in ROLES:
        section, _, rest = setting.removeprefix(f"spark.kubernetes.{role}.").partition(".")
        if section == "secretKeyRef":
            yield Reference(keys, SECRET, *value.partition(":")[::2])
        elif section == "secrets":
            yield Reference(keys, SECRET, rest)
        elif section == "volumes" and rest.endswith(".options.claimName") and value != ON_DEMAND:
            yield Reference(keys, CLAIM, value)
