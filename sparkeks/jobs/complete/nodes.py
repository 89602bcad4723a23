"""Chooses each pod's class of node, architecture, capacity and zone, and adds the tolerations that follow."""

import hashlib
from collections.abc import Mapping, Sequence

from sparkeks.base import names
from sparkeks.base.rules import rule
from sparkeks.base.sizes import Resources
from sparkeks.jobs.complete import sizing
from sparkeks.jobs.placement.offers import Offer, Offers, fitting, pool_names
from sparkeks.jobs.placement.place import GPU_TOLERATION, stage_constraints
from sparkeks.model.warm import warm_zones
from sparkeks.spec import pods
from sparkeks.spec.constraints import (
    FOLLOW_DRIVER,
    GROUP_CAPACITY,
    KARPENTER_CAPACITY,
    KARPENTER_POOL,
    REQUIRED,
    affinity_keys,
    constraints,
    node_selector,
    require,
    toleration_for,
)
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import image_of
from sparkeks.spec.job import branch, thawed
from sparkeks.spec.view import REQUIREMENTS_ANNOTATION, ROLES, Role

# Above this a memory node is the cheaper one: it has four times the memory for about 1.5 times the price.
COMPUTE_MIB_PER_CORE = 2560
POOL_KEYS = (names.POOL_LABEL, KARPENTER_POOL)
CHOICE_KEYS = (*POOL_KEYS, names.CLASS_LABEL, names.MIG_PROFILE_LABEL)


def fill(draft: Draft, market: Offers) -> None:
    for role in ROLES:
        _tolerate_stack(draft, role)
        request = (pods.pod(draft, role) if role == "driver" else sizing.executor_pod(draft)).request
        _choose_class(draft, market, role, request)
        _tolerate(draft, market, role, request)
        _match_packages(draft, market, role)
        _match_image(draft, market, role)
    _keep_driver_on_demand(draft, market)


def _classes(draft: Draft, role: Role, request: Resources) -> list[str]:
    if role == "driver":
        return ["driver"]
    if request.gpus:
        return ["gpu"]
    lean = not sizing.is_open(draft) and request.memory_mib * 1000 <= COMPUTE_MIB_PER_CORE * request.cpu_millicores
    return ["compute", "memory"] if lean else ["memory", "compute"]


def _choose_class(draft: Draft, market: Offers, role: Role, request: Resources) -> None:
    wishes = constraints(draft, role)
    if any(requirement.operator == "In" for requirement in wishes.on(*CHOICE_KEYS)):
        return
    selected = market.selected(wishes)
    classes = _classes(draft, role, request)
    if not request.gpus and not any(offer.pool.node_class in classes for offer in selected):
        # The job's own selectors, such as an instance type, point at pools of another class.
        classes += ["memory", "compute", "driver"]
    by_class = {name: [offer for offer in selected if offer.pool.node_class == name] for name in classes}
    # Karpenter takes a preference as required at first, so the class should leave it possible.
    preferred = [
        name for name in classes if wishes.preferences and market.meeting(wishes.preferences[0], by_class[name])
    ]
    fits = [name for name in (*preferred, *classes) if fitting(by_class[name], request)]
    present = [name for name in classes if by_class[name]]
    # Where nothing fits, the class with the most memory gives the most useful nearest size.
    chosen = next(iter(fits or sorted(present, key=lambda name: name != "memory") or classes))
    stage = [draft.stage_class] if role == "executor" and draft.stage_class and not request.gpus else []
    require(draft, role, names.CLASS_LABEL, [chosen, *stage])


def _tolerate_stack(draft: Draft, role: Role) -> None:
    """On an existing cluster, every pool has a taint that keeps the cluster's own pods away."""
    taints = [taint for pool in draft.platform.pools for taint in pool.taints if taint.key == names.STACK_LABEL]
    if constraints(draft, role).untolerated(taints):
        draft.spec[role].setdefault("tolerations", []).append({"key": names.STACK_LABEL, "operator": "Exists"})


def _tolerate(draft: Draft, market: Offers, role: Role, request: Resources) -> None:
    """A taint keeps a pool for the jobs that name it, unless the pod has nowhere else to go."""
    wishes = constraints(draft, role)
    if request.gpus:
        wishes = wishes.tolerating(GPU_TOLERATION)
    named = any(requirement.operator == "In" for requirement in wishes.on(*POOL_KEYS))
    everything = named or not market.accepted(wishes)
    for pool in {offer.pool.name: offer.pool for offer in market.selected(wishes)}.values():
        if pool.has_gpus and not request.gpus:
            continue
        for taint in constraints(draft, role).blockers(pool.taints) if pool.taints else ():
            if everything or taint.key == names.GPU:
                draft.spec[role].setdefault("tolerations", []).append(toleration_for(taint))


def _match_packages(draft: Draft, market: Offers, role: Role) -> None:
    packages, keys = draft.written.packages, ("metadata", "annotations", REQUIREMENTS_ANNOTATION)
    if not packages:
        return
    offered = {offer.instance.arch for offer in market.selected(constraints(draft, role))}
    for architecture in sorted(offered.intersection(packages.missing)):
        why = packages.missing[architecture]
        if usable := sorted(offered.intersection(packages.archives)):
            require(draft, role, names.ARCH_LABEL, usable)
            draft.note(keys, "architecture", f"the job does not run on {architecture} nodes: {why}")
        else:
            message = f"can run only on {architecture} nodes, and {why}"
            fix = "select other nodes, or use a release of the package that has a wheel for these"
            draft.report_pod(role, "error", keys, "architecture", message, fix)


def _match_image(draft: Draft, market: Offers, role: Role) -> None:
    wishes, image = constraints(draft, role), image_of(draft, role)
    offered = {offer.instance.arch for offer in market.selected(wishes)}
    if image.architectures is None:
        if len(offered) > 1 and not wishes.on(names.ARCH_LABEL):
            require(draft, role, names.ARCH_LABEL, ["amd64"])
            message = f"stays on amd64 nodes, since {image.reference} may not be built for arm64"
            fix = f"if it is, select {names.ARCH_LABEL}: arm64, or allow both in a node affinity"
            draft.report_pod(role, "note", image.keys, "architecture", message, fix)
    elif (usable := offered.intersection(image.architectures)) and usable != offered:
        require(draft, role, names.ARCH_LABEL, sorted(usable))


def _keep_driver_on_demand(draft: Draft, market: Offers) -> None:
    wishes = constraints(draft, "driver")
    offers = market.selected(wishes)
    if "spot" in (kinds := {offer.capacity for offer in offers}) and len(kinds) > 1:
        label, value = (KARPENTER_CAPACITY, "on-demand") if market.karpenter else (GROUP_CAPACITY, "ON_DEMAND")
        require(draft, "driver", label, [value, *kinds & {"reserved"}])
        pools = pool_names(offer for offer in offers if offer.capacity == "spot")
        message = (
            f"the driver could land on a spot node of {pools}, whose loss would end the job, "
            "so it is kept on on-demand nodes"
        )
        fix = f"add `{label}: {value}` to driver.nodeSelector, or remove the driver's selector"
        draft.warn(("driver", "nodeSelector"), "driver-on-spot", message, fix)


@rule("zone", "The job's pods select different zones, or a stack names a zone that EKS cannot use")
def pin_zone(draft: Draft, market: Offers, zone: str | None, choose: bool) -> None:
    """Shuffle between zones is billed, so all pods share one."""
    if zone is not None:
        _forget_zones(draft)
        for role in ROLES:
            branch(draft.spec, role, "nodeSelector")[names.ZONE_LABEL] = zone
        return
    wishes = {role: constraints(draft, role) for role in ROLES}
    allowed = [{name for term in wishes[role].terms for name in market.zones_meeting(term)} for role in ROLES]
    shared = sorted(allowed[0] & allowed[1])
    if not shared and all(allowed):
        message = "the driver and the executors select different zones, and traffic between zones is billed"
        draft.warn(("executor", "nodeSelector", names.ZONE_LABEL), "zone", message, "select one zone for both")
    asked = any(wishes[role].on(names.ZONE_LABEL) for role in ROLES)
    if not shared or not ((choose and draft.platform.offerings) or (asked and len(shared) == 1)):
        return
    needs = [fitting(market.accepted(wishes[role]), pods.pod(draft, role).request) for role in ROLES]
    if draft.stage_class:
        needs.append(fitting(market.accepted(stage_constraints(draft)), pods.stage_pod(draft).request))
    warm = warm_zones(draft.platform.pools, draft.platform.offerings)
    merits = {name: _merit(name, needs, warm) for name in shared}
    ranked = sorted(shared, key=lambda name: (merits[name], _hash(draft.written.name, name)), reverse=True)
    usable = [name for name in ranked if merits[name][0] == len(needs)]
    if usable and len(shared) > 1:
        _leave_to_dispatcher(draft, usable)
        return
    _forget_zones(draft)
    for role in ROLES:
        if names.ZONE_LABEL not in node_selector(draft, role):
            require(draft, role, names.ZONE_LABEL, ranked[:1])


def _forget_zones(draft: Draft) -> None:
    """Remove the zones that an earlier completion left for the dispatcher."""
    draft.spec["driver"].get("annotations", {}).pop(names.ZONES, None)


def _leave_to_dispatcher(draft: Draft, zones: list[str]) -> None:
    """It cannot change the spec to move the job: that would restart it when the manifest is applied again."""
    branch(draft.spec, "driver", "annotations")[names.ZONES] = ",".join(zones)
    rules = branch(draft.spec, *affinity_keys(draft, "executor"), "podAffinity").setdefault(REQUIRED, [])
    if FOLLOW_DRIVER not in rules:
        rules.append(thawed(FOLLOW_DRIVER))


def _merit(zone: str, needs: Sequence[list[Offer]], warm: Mapping[str, str]) -> tuple[int, int, int, int]:
    """Count the kinds of pod that the zone can run, and its reserved nodes, warm nodes and pools for them."""
    pools = [{offer.pool.name for offer in offers if zone in offer.zones} for offers in needs]
    on_warm = (
        any(o.pool.warm and o.pool.warm.instance == o.instance and warm.get(o.pool.name) == zone for o in offers)
        for offers in needs
    )
    reserved = {o.reservation for offers in needs for o in offers if o.reservation and o.reservation.zone == zone}
    return sum(map(bool, pools)), sum(each.count or 1 for each in reserved), sum(on_warm), sum(map(len, pools))


def _hash(job: str, zone: str) -> bytes:
    """The highest hash wins, so a job keeps its zone when another zone comes or goes."""
    return hashlib.sha256(f"{job}/{zone}".encode()).digest()
