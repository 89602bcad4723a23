"""Which nodes to start for pods that fit nowhere. It works on pods and offers alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sparkeks.base import names
from sparkeks.base.sizes import Resources, parse_quantity, quantity_mib, quantity_millicores
from sparkeks.model.catalogue import InstanceType
from sparkeks.sandbox.cloud.api import Json

SPOT_LABELS = {("karpenter.sh/capacity-type", "spot"), ("eks.amazonaws.com/capacityType", "SPOT")}


@dataclass(frozen=True)
class Offer:
    """A node that a Karpenter pool or a managed node group could start."""

    owner: str
    weight: int
    instance: InstanceType
    subnet: str
    labels: Mapping[str, str]
    taints: Sequence[Json]
    allocatable: Resources
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def rank(self) -> tuple[int, bool, bool, float]:
        spot = bool(SPOT_LABELS & self.labels.items())
        return (
            -self.weight,
            names.RESERVATION_LABEL not in self.labels,
            not spot,
            self.instance.usd_per_hour or self.instance.vcpu,
        )


def resources(quantities: Mapping[str, str]) -> Resources:
    return Resources(
        cpu_millicores=quantity_millicores(quantities.get("cpu", 0)),
        memory_mib=quantity_mib(quantities.get("memory", 0)),
        gpus=int(parse_quantity(quantities.get(names.GPU, 0))),
        disk_mib=quantity_mib(quantities.get("ephemeral-storage", 0)),
        pods=int(parse_quantity(quantities.get("pods", 0))),
    )


def quantities(size: Resources) -> dict[str, str]:
    return {
        "cpu": f"{size.cpu_millicores}m",
        "memory": f"{size.memory_mib}Mi",
        "ephemeral-storage": f"{size.disk_mib}Mi",
        "pods": str(size.pods),
        **({names.GPU: str(size.gpus)} if size.gpus else {}),
    }


def request(spec: Json) -> Resources:
    sidecars = [container for container in spec.get("initContainers", []) if container.get("restartPolicy")]
    asked = (container.get("resources", {}).get("requests", {}) for container in [*spec["containers"], *sidecars])
    return sum(map(resources, asked), Resources(pods=1))


def meets(labels: Mapping[str, str], requirements: Iterable[Json]) -> bool:
    def holds(requirement: Json) -> bool:
        value, values = labels.get(requirement["key"]), requirement.get("values", [])
        if (operator := requirement["operator"]) in ("Gt", "Gte", "Lt", "Lte"):
            if not value or not value.isdigit():
                return False
            above = int(value) - int(values[0])
            return bool({"Gt": above > 0, "Gte": above >= 0, "Lt": above < 0, "Lte": above <= 0}[operator])
        present = value in values if operator in ("In", "NotIn") else value is not None
        return bool(present == (operator in ("In", "Exists")))

    return all(map(holds, requirements))


def _tolerated(taint: Json, tolerations: list[Json]) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        toleration.get("key", taint["key"]) == taint["key"]
        and toleration.get("effect", taint["effect"]) == taint["effect"]
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
        for toleration in tolerations
    )


def _affinity(spec: Json, kind: str) -> Any:
    return spec.get("affinity", {}).get("nodeAffinity", {}).get(f"{kind}DuringSchedulingIgnoredDuringExecution", {})


def admits(labels: Mapping[str, str], taints: Iterable[Json], spec: Json) -> bool:
    terms = _affinity(spec, "required").get("nodeSelectorTerms", [{}])
    return (
        spec.get("nodeSelector", {}).items() <= labels.items()
        and any(meets(labels, term.get("matchExpressions", [])) for term in terms)
        and all(_tolerated(taint, spec.get("tolerations", [])) for taint in taints)
    )


def candidates(spec: Json, offers: Iterable[Offer], need: Resources) -> list[Offer]:
    """Return the offers that can hold a pod, narrowed by each of its preferences that leaves any."""
    found = [offer for offer in offers if offer.allocatable.holds(need) and admits(offer.labels, offer.taints, spec)]
    for term in sorted(_affinity(spec, "preferred"), key=lambda term: -term["weight"]):
        wanted = term["preference"].get("matchExpressions", [])
        found = [offer for offer in found if meets(offer.labels, wanted)] or found
    return found


def next_node(specs: list[Json], offers: list[Offer], daemons: list[Json]) -> Offer | None:
    """Choose as Karpenter does: the first pod's heaviest pool, and in it the cheapest node for the most pods."""
    choices: list[Offer] = []
    need = Resources()
    for spec in specs:
        if choices:
            if larger := candidates(spec, choices, need + request(spec)):
                choices, need = larger, need + request(spec)
            continue
        for best in sorted(candidates(spec, offers, request(spec)), key=lambda offer: offer.rank):
            overhead = sum((request(pod) for pod in daemons if admits(best.labels, best.taints, pod)), Resources())
            need = overhead + request(spec)
            # A claim keeps its reservation, however many more pods another type would hold.
            reserved = names.RESERVATION_LABEL in best.labels
            if choices := candidates(spec, [best] if reserved else (o for o in offers if o.owner == best.owner), need):
                break
    return min(choices, key=lambda offer: offer.rank, default=None)
