"""How Kubernetes matches a pod's node requirements and tolerations with a node."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...]
    keys: tuple[str | int, ...] = field(default=(), compare=False)  # where a job gives it

    def accepts(self, value: str | None) -> bool:
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        try:
            difference = int(value or "") - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator} {', '.join(self.values)}".rstrip()


def tolerates(toleration: Mapping[str, str], key: str, value: str, effect: str) -> bool:
    if (toleration.get("effect") or effect) != effect:
        return False
    if toleration.get("operator") == "Exists":
        return (toleration.get("key") or key) == key
    return toleration.get("key") == key and toleration.get("value", "") == value
