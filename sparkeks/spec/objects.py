"""The other Kubernetes objects in a job's file, such as a ConfigMap or a PersistentVolumeClaim."""

from dataclasses import dataclass
from typing import Any

from sparkeks.base.findings import Finding, Severity
from sparkeks.base.yamlfile import Document

CONFIG_MAP, SECRET, CLAIM = "ConfigMap", "Secret", "PersistentVolumeClaim"
ACCOUNT = "ServiceAccount"
# The kinds that `submit` creates.
CREATED = (CONFIG_MAP, SECRET, CLAIM)
DATA_SECTIONS = ("data", "binaryData", "stringData")


@dataclass(frozen=True)
class Other:
    """Nothing here has been validated, so any field but `kind` may hold anything."""

    manifest: dict[str, Any]
    source: Document
    root: tuple[str | int, ...] = ()  # where the manifest lies in its document

    def section(self, name: str) -> dict[str, Any]:
        found = self.manifest.get(name)
        return found if isinstance(found, dict) else {}

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    @property
    def name(self) -> str:
        return str(self.section("metadata").get("name") or "")

    @property
    def namespace(self) -> str:
        return str(self.section("metadata").get("namespace") or "")

    @property
    def data(self) -> dict[str, Any]:
        """The entries of a ConfigMap or a Secret."""
        return {key: value for name in DATA_SECTIONS for key, value in self.section(name).items()}

    @property
    def is_shareable(self) -> bool:
        """Whether pods on several nodes can mount this claim."""
        modes = self.section("spec").get("accessModes")
        return isinstance(modes, list) and ("ReadWriteMany" in modes or "ReadOnlyMany" in modes)

    def finding(self, keys: tuple[str | int, ...], severity: Severity, code: str, message: str, fix: str) -> Finding:
        return self.source.finding((*self.root, *keys), severity, code, message, fix)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


def resource_of(kind: str) -> str:
    """Return the kind's name in the API's addresses."""
    return f"{kind.lower()}s"
