"""Places a completed job's pods. It reports nothing: the checks read its result."""

from dataclasses import dataclass, field, replace

from sparkeks.base import names
from sparkeks.base.rules import Checks
from sparkeks.jobs.placement.offers import Offer, Offers, fitting
from sparkeks.jobs.placement.placer import Nodes, Placer
from sparkeks.spec import pods
from sparkeks.spec.constraints import Constraints, constraints, wants_own_node
from sparkeks.spec.view import ROLES, JobView, Role

GPU_TOLERATION = {"key": names.GPU, "operator": "Exists", "effect": "NoSchedule"}


@dataclass(frozen=True, kw_only=True)
class PlacedPods:
    """Where one kind of pod can run, and the nodes that the autoscaler would start for it."""

    role: Role
    name: str  # as a message calls such a pod
    pod: pods.PodSet
    wishes: Constraints
    selected: list[Offer]  # the offers whose labels match
    accepted: list[Offer]  # the selected offers whose taints the pod tolerates
    offers: list[Offer]  # the accepted offers that have room for it
    nodes: list[Nodes] = field(default_factory=list)
    left: int = 0  # the pods that get no node, although `offers` has some
    overlooked: bool = False  # whether the autoscaler would try none of `offers`


@dataclass(frozen=True)
class Placement:
    market: Offers
    roles: list[PlacedPods]  # the driver, then the executors
    gpu_stage: PlacedPods | None  # It has no `nodes`, since the job's code decides how many executors it starts.


placement_check = Checks[[JobView, Placement], None]("sparkeks.jobs.checks")


def stage_constraints(job: JobView) -> Constraints:
    """EKS adds the GPU toleration to the pods that ask for one, and so only to the GPU stage's executors."""
    return constraints(job, "executor").tolerating(GPU_TOLERATION)


def place(job: JobView, market: Offers) -> Placement:
    placer, roles, stage = Placer(market.karpenter), [], None
    for role in ROLES:
        placed = _match(market, role, role, pods.pod(job, role), constraints(job, role))
        if placed.offers:
            request, tiers = placed.pod.request, market.tiers(placed.wishes)
            nodes, left = placer.place(role, request, placed.pod.count, tiers, wants_own_node(job, role))
            overlooked = not any(fitting(tier, request) for tier in tiers)
            placed = replace(placed, nodes=nodes, left=left, overlooked=overlooked)
        roles.append(placed)
    if job.stage_class and not pods.gpus(job, "executor"):
        wishes = stage_constraints(job).requiring(names.CLASS_LABEL, job.stage_class)
        stage = _match(market, "executor", "GPU stage's executor", pods.stage_pod(job), wishes)
    return Placement(market, roles, stage)


def _match(market: Offers, role: Role, name: str, pod: pods.PodSet, wishes: Constraints) -> PlacedPods:
    selected, accepted = market.selected(wishes), market.accepted(wishes)
    offers = fitting(accepted, pod.request)
    return PlacedPods(role=role, name=name, pod=pod, wishes=wishes, selected=selected, accepted=accepted, offers=offers)
