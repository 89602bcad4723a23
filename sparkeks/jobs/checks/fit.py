"""Explains why no node can run a pod."""

import bisect
import difflib
from collections.abc import Callable
from dataclasses import replace

from sparkeks import features
from sparkeks.base import names
from sparkeks.base.amounts import amounts, counted, cpu
from sparkeks.base.findings import one_of
from sparkeks.base.rules import rule
from sparkeks.base.selectors import Requirement
from sparkeks.base.sizes import Resources
from sparkeks.jobs.checks import reservations
from sparkeks.jobs.complete.nodes import CHOICE_KEYS
from sparkeks.jobs.complete.sizing import MIN_HEAP_MIB
from sparkeks.jobs.placement.offers import Offer, Offers, fitting, pool_names
from sparkeks.jobs.placement.place import PlacedPods, Placement, placement_check
from sparkeks.spec import pods
from sparkeks.spec.constraints import affinity_keys
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import image_of
from sparkeks.spec.job import Keys, thawed
from sparkeks.spec.view import JobView, Role

_MOST_LISTED = 12


@rule("no-pool", "No pool has the nodes that a pod selects, or a stack has no pool for drivers or executors")
@placement_check
def no_node(job: JobView, placement: Placement) -> None:
    """Report the first reason why a pod has no node."""
    market = placement.market
    for placed in filter(None, (*placement.roles, placement.gpu_stage)):
        if not placed.selected:
            if not (reservations.none_active(job, placed.role, placed.wishes) or _no_group(job, placed, market)):
                _no_labels(job, placed, market)
        elif not placed.accepted:
            _untolerated(job, placed)
        elif placed.pod.gpus and not any(offer.room.gpus for offer in placed.accepted):
            _no_gpus(job, placed)
        elif not placed.offers:
            _too_large(job, placed, market)
        elif placed.left and placed.overlooked:
            message = (
                f"Karpenter drops the {placed.role}'s required affinity terms before its preferred ones, "
                "and no node matches the last required term"
            )
            fix = "put a term that a pool matches last, or remove the preference"
            job.error(affinity_keys(job, placed.role), "no-pool", message, fix)


def _selector_keys(placed: PlacedPods) -> Keys:
    return next((requirement.keys for requirement in placed.wishes.on(*CHOICE_KEYS)), (placed.role,))


@rule("taint", "A pod does not tolerate its pool's taint, or a pool lists a taint twice")
def _untolerated(job: JobView, placed: PlacedPods) -> None:
    pool = placed.selected[0].pool
    taint = placed.wishes.blockers(pool.taints)[0]
    fix = "add a toleration for it"
    if taint.key == names.GPU:
        fix = "select a CPU pool" + (", or ask for a GPU with executor.gpu" if placed.role == "executor" else "")
    message = f"selects pool {pool.name}, but does not tolerate its taint {taint.key}"
    job.report_pod(placed.name, "error", _selector_keys(placed), "taint", message, fix)


def _no_gpus(job: JobView, placed: PlacedPods) -> None:
    if placed.role == "driver":
        return  # its request for a GPU is an error in itself
    pools = [pool.name for pool in job.platform.pools if pool.has_gpus]
    message = f"the {placed.name} asks for a GPU, but selects {pool_names(placed.accepted)}, whose nodes have none"
    fix = f"select {one_of(pools)}, or remove the selector" if pools else "add a GPU pool to the stack"
    job.error(_selector_keys(placed), "no-pool", message, fix)


def _values(key: str, offers: list[Offer]) -> list[str]:
    if key == names.ZONE_LABEL:
        return sorted({zone for offer in offers for zone in offer.zones})
    return sorted({offer.labels[key] for offer in offers if key in offer.labels})


def _choices(wanted: Requirement, values: list[str]) -> str:
    written = wanted.values[0][:100] if wanted.values else ""
    listed = difflib.get_close_matches(written, values, _MOST_LISTED, cutoff=0)
    return one_of(listed) + (f" (the nearest of {len(values)})" if len(values) > len(listed) else "")


def _usable(job: JobView, role: Role, market: Offers, rest: list[Requirement], request: Resources) -> list[Offer]:
    """Return the nodes that are worth suggesting, because they suit the pod's other selectors and its image."""
    built_for = image_of(job, role).architectures
    own = market.meeting([each for each in rest if job.origin(each.keys) != "default"])
    tests: list[Callable[[Offer], bool]] = [
        lambda offer: offer.pool.has_gpus == (request.gpus > 0),
        lambda offer: bool(offer.room.holds(request)),
        lambda offer: offer in own,
        lambda offer: not built_for or offer.instance.arch in built_for,
        lambda offer: role == "driver" or offer.pool.node_class != "driver",
        lambda offer: role == "executor" or offer.capacity != "spot",
    ]
    offers = market.all
    for test in tests:
        offers = list(filter(test, offers)) or offers
    return offers


def _no_group(job: JobView, placed: PlacedPods, market: Offers) -> bool:
    """Report an instance type that a node group lists, but not first."""
    if market.karpenter:
        return False
    launched = {offer.instance.name for offer in market.all}
    for wanted in placed.wishes.on(names.INSTANCE_TYPE_LABEL):
        if any(map(wanted.accepts, launched)):
            continue
        for pool in job.platform.pools:
            for first, *others in pool.groups():
                if first.name in launched and any(wanted.accepts(each.name) for each in others):
                    message = (
                        f"selects {wanted}, but Cluster Autoscaler knows that node group of pool {pool.name} "
                        f"only by its first type, {first.name}, so the pod would stay Pending"
                    )
                    fix = f"use {first.name}; or remove the selector"
                    job.report_pod(placed.name, "error", wanted.keys, "no-pool", message, fix)
                    return True
    return False


def _no_labels(job: JobView, placed: PlacedPods, market: Offers) -> None:
    role, request, term = placed.role, placed.pod.request, placed.wishes.terms[0]
    pools = one_of(sorted(pool.name for pool in job.platform.pools))
    impossible = [wanted for wanted in term if not market.meeting([wanted])]
    usable = _usable(job, role, market, [each for each in term if each not in impossible], request)
    for wanted in impossible:
        if wanted.values == (names.SHARED_GPU_CLASS,):
            fix = "ask an admin for a GPU pool with `timeSlices`, or use a whole GPU with --gpu --engine spark"
        elif wanted.key in (names.CLASS_LABEL, names.MIG_PROFILE_LABEL) and {"gpu", "mig"} >= set(wanted.values):
            fix = f"ask an admin to turn on a pool of that class under sparkeks:pools; this stack has {pools}"
        elif values := _values(wanted.key, usable):
            fix = f"use {_choices(wanted, values)}; or remove the selector"
        else:
            fix = f"remove the selector, or replace it with {names.POOL_LABEL}: {pool_names(usable)}"
        known = "which matches no pool's nodes" if _values(wanted.key, market.all) else "but no node has that label"
        job.report_pod(placed.name, "error", wanted.keys or (role,), "no-pool", f"selects {wanted}, {known}", fix)
    if impossible:
        return
    # The class comes first, so that the fix speaks of the job's own selector.
    met: list[Requirement] = []
    offers = market.all
    for wanted in sorted(term, key=lambda wanted: wanted.key not in CHOICE_KEYS):
        if not (narrower := market.meeting([*met, wanted], offers)):
            message = f"selects {wanted}, but no node has that together with {', '.join(map(str, met))}"
            values = _values(wanted.key, [offer for offer in offers if offer.room.holds(request)] or offers)
            fix = f"use {_choices(wanted, values)}" if values else "remove that selector"
            fix += f"; nodes with {wanted} are in the pool {pool_names(market.meeting([wanted]))}"
            job.report_pod(placed.name, "error", wanted.keys or (role,), "no-pool", message, fix)
            return
        offers, met = narrower, [*met, wanted]


def _largest_heap(job: JobView, role: Role, limit_mib: int) -> int:
    # An overhead that completion chose shrinks with the heap.
    if job.origin((role, "memoryOverhead")) == "default":
        job = Draft(job.written, thawed(job.manifest), job.platform, job.team, [])
        job.spec[role].pop("memoryOverhead", None)

    def with_overhead(heap: int) -> int:
        return heap + (features.overhead_mib(job, heap) if role == "executor" else pods.overhead_mib(job, role, heap))

    return bisect.bisect_right(range(max(0, limit_mib + 1)), limit_mib, key=with_overhead) - 1


@rule("fits-no-node", "The pod is larger than any node that it selects. The fix gives the nearest size that fits")
def _too_large(job: JobView, placed: PlacedPods, market: Offers) -> None:
    role, offers, request = placed.role, placed.accepted, placed.pod.request

    def coverage(offer: Offer) -> tuple[float, float, int]:
        room = offer.room
        pairs = zip(vars(room).values(), vars(request).values(), strict=True)
        shares = [min(1, have / want) for have, want in pairs if want]
        return min(shares), sum(shares), -offer.instance.vcpu

    nearest = max(offers, key=coverage)
    room = replace(nearest.room, disk_mib=nearest.room.disk_mib if request.disk_mib else 0)
    changes, keys = [], job.where(f"spark.{role}.memory")
    if (excess := request.memory_mib - room.memory_mib) > 0:
        limit = pods.spark_memory_mib(job, role) - excess - pods.extra_mib(job, role)
        heap = _largest_heap(job, role, limit)
        changes.append(f"memory: {heap}m" if heap >= MIN_HEAP_MIB else f"{excess} MiB less overhead or other memory")
    if (excess := request.cpu_millicores - room.cpu_millicores) > 0:
        millicores, keys = pods.spark_millicores(job, role) - excess, job.where(f"spark.{role}.cores")
        if job.setting(f"spark.kubernetes.{role}.request.cores") and placed.name == role and millicores > 0:
            changes.append(f"coreRequest: {millicores}m")
        elif millicores >= 1000:
            changes.append(f"cores: {millicores // 1000} (or coreRequest: {millicores}m)")
        else:
            changes.append(f"{cpu(excess)} CPU less")
    if request.gpus > room.gpus:
        keys = (role, "gpu")
        changes.append(f"at most {counted(room.gpus, 'GPU')}")
    if request.disk_mib > room.disk_mib:
        keys = (role, "template")
        changes.append(f"ephemeral-storage: {room.disk_mib // 1024}Gi (or an OnDemand volume claim)")
    message = (
        f"the {placed.name} needs {amounts(request)} with overhead and sidecars, "
        f"and fits no node of {pool_names(offers)}: the nearest, {nearest.instance.name}, "
        f"has room for {amounts(room)}"
    )
    larger = [offer for offer in fitting(market.all, request) if offer.pool.has_gpus == (request.gpus > 0)]
    cheapest = min(larger, key=lambda offer: offer.instance.usd_per_hour or float("inf"), default=None)
    other = f", or select {cheapest.instance.name} in pool {cheapest.pool.name}" if cheapest else ""
    job.error(keys, "fits-no-node", message, f"use {' and '.join(changes)}{other}")
