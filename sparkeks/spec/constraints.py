"""Which nodes a pod accepts: its selectors, node affinity and tolerations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sparkeks.base import names
from sparkeks.base.selectors import Requirement, tolerates
from sparkeks.model.platform import NodeTaint
from sparkeks.spec.draft import Draft
from sparkeks.spec.job import Keys, Tree, branch, thawed
from sparkeks.spec.pods import Part, parts
from sparkeks.spec.view import JobView, Role, Setting

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

KARPENTER_POOL = "karpenter.sh/nodepool"
KARPENTER_CAPACITY = "karpenter.sh/capacity-type"
GROUP_CAPACITY = "eks.amazonaws.com/capacityType"
REGION_LABEL = "topology.kubernetes.io/region"

# Keeps an executor in the zone that the dispatcher has given its driver.
FOLLOW_DRIVER = {
    "topologyKey": names.ZONE_LABEL,
    "labelSelector": {"matchLabels": {"spark-role": "driver"}},
    "matchLabelKeys": ["spark-app-selector"],
}

# Nodes carry both spellings.
_OLD_LABELS = {
    "beta.kubernetes.io/arch": names.ARCH_LABEL,
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": names.INSTANCE_TYPE_LABEL,
    "failure-domain.beta.kubernetes.io/zone": names.ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": REGION_LABEL,
    "topology.ebs.csi.aws.com/zone": names.ZONE_LABEL,
}


Term = tuple[Requirement, ...]


@dataclass(frozen=True)
class Constraints:
    terms: tuple[Term, ...]  # a node must meet all of any one; each includes the node selector
    preferences: tuple[Term, ...]  # heaviest first
    tolerations: tuple[Tree, ...]

    def requiring(self, key: str, *values: str) -> "Constraints":
        return replace(self, terms=tuple((*term, Requirement(key, "In", values)) for term in self.terms))

    def tolerating(self, *tolerations: Tree) -> "Constraints":
        return replace(self, tolerations=(*self.tolerations, *tolerations))

    def on(self, *keys: str) -> list[Requirement]:
        return [requirement for term in self.terms for requirement in term if requirement.key in keys]

    def blockers(self, taints: Sequence[NodeTaint]) -> list[NodeTaint]:
        return [taint for taint in self.untolerated(taints) if taint.effect != "PreferNoSchedule"]

    def untolerated(self, taints: Sequence[NodeTaint]) -> list[NodeTaint]:
        return [
            taint
            for taint in taints
            if not any(tolerates(toleration, taint.key, taint.value, taint.effect) for toleration in self.tolerations)
        ]


def toleration_for(taint: NodeTaint) -> Tree:
    return {"key": taint.key, "operator": "Exists", "effect": taint.effect}


def selector_entries(job: JobView, role: Role) -> Iterator[tuple[str, Setting]]:
    """Yield the node selector, from every place that gives it; later ones win."""
    yield from job.entries(role, "template", "spec", "nodeSelector")
    yield from job.prefixed("spark.kubernetes.node.selector.")
    yield from job.prefixed(f"spark.kubernetes.{role}.node.selector.")
    yield from job.entries(role, "nodeSelector")


def node_selector(job: JobView, role: Role) -> dict[str, Setting]:
    return dict(selector_entries(job, role))


def affinity_keys(job: JobView, role: Role) -> tuple[str, ...]:
    """Return where the affinity that counts is. The webhook replaces the template's whole affinity with the role's."""
    in_template = (role, "template", "spec", "affinity")
    return in_template if job.get(role, "affinity") is None and job.get(*in_template) else (role, "affinity")


def tolerations(job: JobView, role: Role) -> list[Tree]:
    return [*(job.get(role, "template", "spec", "tolerations") or ()), *(job.get(role, "tolerations") or ())]


def pod_rules(job: JobView, role: Role) -> list[Part]:
    """Return the job's own hard rules that place the pod by other pods."""
    affinity = affinity_keys(job, role)
    spread = parts(job, role, "template", "spec", "topologySpreadConstraints")
    rules = (part for kind in ("podAffinity", "podAntiAffinity") for part in parts(job, *affinity, kind, REQUIRED))
    return [
        *(part for part in rules if thawed(part.tree) != FOLLOW_DRIVER),
        *(part for part in spread if part.tree["whenUnsatisfiable"] == "DoNotSchedule"),
    ]


def wants_own_node(job: JobView, role: Role) -> bool:
    return any(
        "podAntiAffinity" in rule.keys and rule.tree["topologyKey"] == "kubernetes.io/hostname"
        for rule in pod_rules(job, role)
    )


def constraints(job: JobView, role: Role) -> Constraints:
    def requirement(key: str, operator: str, values: Sequence[str], keys: Keys) -> Requirement:
        return Requirement(_OLD_LABELS.get(key, key), operator, tuple(values), keys)

    def term(*keys: str | int) -> Term:
        found = (*parts(job, *keys, "matchExpressions"), *parts(job, *keys, "matchFields"))
        return tuple(requirement(p.tree["key"], p.tree["operator"], p.tree.get("values", ()), p.keys) for p in found)

    selector = tuple(requirement(key, "In", [s.value], s.keys) for key, s in node_selector(job, role).items())
    affinity = (*affinity_keys(job, role), "nodeAffinity")
    required = [term(*part.keys) for part in parts(job, *affinity, REQUIRED, "nodeSelectorTerms")]
    preferred = sorted(parts(job, *affinity, PREFERRED), key=lambda part: -part.tree["weight"])
    return Constraints(
        tuple((*selector, *each) for each in required or [()]),
        tuple(term(*part.keys, "preference") for part in preferred),
        tuple(tolerations(job, role)),
    )


def require(draft: Draft, role: Role, key: str, values: Sequence[str]) -> None:
    """Narrow the pod to nodes whose label has one of those values."""
    if len(values) == 1 and node_selector(draft, role).get(key) is None:
        branch(draft.spec, role, "nodeSelector")[key] = values[0]
        return
    required = branch(draft.spec, *affinity_keys(draft, role), "nodeAffinity", REQUIRED)
    required["nodeSelectorTerms"] = required.get("nodeSelectorTerms") or [{}]
    for term in required["nodeSelectorTerms"]:
        expression = {"key": key, "operator": "In", "values": list(values)}
        if expression not in term.setdefault("matchExpressions", []):
            term["matchExpressions"].append(expression)
