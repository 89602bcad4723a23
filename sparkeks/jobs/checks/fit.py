"""Whether the pools and the team's quota can hold the job, and on which nodes."""

import bisect
import difflib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sparkeks import features
from sparkeks.base import names
from sparkeks.base.amounts import amounts, counted, cpu, memory
from sparkeks.base.findings import one_of
from sparkeks.base.selectors import Requirement
from sparkeks.base.sizes import Resources, quantity_mib
from sparkeks.jobs.checks import reservations
from sparkeks.jobs.complete.nodes import CHOICE_KEYS, stage_constraints
from sparkeks.jobs.complete.sizing import MIN_HEAP_MIB
from sparkeks.jobs.placement.offers import Offer, Offers, fitting
from sparkeks.jobs.placement.place import Nodes, Placer
from sparkeks.spec import pods
from sparkeks.spec.constraints import Constraints, affinity_keys, constraints, wants_own_node
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import image_of
from sparkeks.spec.job import Keys, thawed
from sparkeks.spec.view import ROLES, JobView, Role
from sparkeks.spec.volumes import volumes

_MOST_LISTED = 12


class _Shortage(NamedTuple):
    """The pools' limits leave room for only some of a role's pods."""

    pools: list[str]
    room: int
    reserved: bool = False  # whether it can run only on reserved nodes

    def describe(self, job: JobView, role: Role) -> str:
        wanted = counted(pods.pod(job, role).count, role)
        cause = "reservations" if self.reserved else "limits"
        return f"the {cause} of the pool {', '.join(self.pools)} leave room for only {self.room} of {wanted}"


def place(job: JobView, market: Offers) -> list[Nodes]:
    placer, placed, short = Placer(market.karpenter), [], {}
    sizes_fit = True
    for role in ROLES:
        pod, wishes = pods.pod(job, role), constraints(job, role)
        offers = _offers(job, market, role, role, wishes, pod.request)
        if not offers:
            sizes_fit = sizes_fit and not market.accepted(wishes)
            continue
        tiers = market.tiers(wishes)
        nodes, left = placer.place(role, pod.request, pod.count, tiers, wants_own_node(job, role))
        placed += nodes
        if left and not any(fitting(tier, pod.request) for tier in tiers):
            message = (
                f"Karpenter drops the {role}'s required affinity terms before its preferred ones, "
                "and no node matches the last required term"
            )
            fix = "put a term that a pool matches last, or remove the preference"
            job.error(affinity_keys(job, role), "no-pool", message, fix)
        elif left:
            short[role] = _Shortage(
                sorted({offer.pool.name for offer in offers}),
                pod.count - left,
                all(offer.reservation for offer in offers),
            )
        _suitable(job, role, offers, pod)
        _scratch(job, role, offers)
        reservations.in_use(job, role, offers)
    if job.stage_class and not pods.gpus(job, "executor"):
        _gpu_stage(job, market)
    # A pod that is too large for any node has been reported, and its size says nothing about the quota.
    if sizes_fit and _exceeds_quota(job, short.get("executor")):
        short.pop("executor", None)
    for role, shortage in short.items():
        more = "reserve more" if shortage.reserved else "raise the pool's `limits`"
        fix = f"ask for {'fewer or ' * bool(shortage.room)}smaller pods, or ask an admin to {more}"
        job.error(job.where(f"spark.{role}.instances"), "pool-limit", shortage.describe(job, role), fix)
    return placed


def _offers(job: JobView, market: Offers, role: Role, who: str, wishes: Constraints, request: Resources) -> list[Offer]:
    """The nodes that can run the pod. Where there are none, it reports the first reason."""
    selected = market.selected(wishes)
    if not selected:
        if not (reservations.none_active(job, role, wishes) or _no_group(job, who, wishes, market)):
            _no_labels(job, role, who, wishes, market, request)
        return []
    accepted = market.accepted(wishes)
    keys = next((requirement.keys for requirement in wishes.on(*CHOICE_KEYS)), (role,))
    if not accepted:
        pool = selected[0].pool
        taint = wishes.blockers(pool.taints)[0]
        fix = "select a CPU pool" + (", or ask for a GPU with executor.gpu" if role == "executor" else "")
        message = f"the {who} selects pool {pool.name}, but does not tolerate its taint {taint.key}"
        job.error(keys, "taint", message, fix if taint.key == names.GPU else "add a toleration for it")
    elif request.gpus and not any(offer.room.gpus for offer in accepted):
        if role == "executor":
            pools = [pool.name for pool in job.platform.pools if pool.has_gpus]
            message = f"the {who} asks for a GPU, but selects {_pools(accepted)}, whose nodes have none"
            fix = f"select {one_of(pools)}, or remove the selector" if pools else "add a GPU pool to the stack"
            job.error(keys, "no-pool", message, fix)
    elif found := fitting(accepted, request):
        return found
    else:
        _too_large(job, market, role, who, accepted, request)
    return []


def _pools(offers: list[Offer]) -> str:
    return one_of(sorted({offer.pool.name for offer in offers}))


def _values(key: str, offers: list[Offer]) -> list[str]:
    if key == names.ZONE_LABEL:
        return sorted({zone for offer in offers for zone in offer.zones})
    return sorted({offer.labels[key] for offer in offers if key in offer.labels})


def _choices(wanted: Requirement, values: list[str]) -> str:
    written = "".join(wanted.values[:1])[:100]
    listed = difflib.get_close_matches(written, values, _MOST_LISTED, cutoff=0)
    return one_of(listed) + (f" (the nearest of {len(values)})" if len(values) > len(listed) else "")


def _usable(job: JobView, role: Role, market: Offers, rest: list[Requirement], request: Resources) -> list[Offer]:
    """The nodes that are worth suggesting: those that could run the pod, given its other selectors and its image."""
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


def _no_group(job: JobView, who: str, wishes: Constraints, market: Offers) -> bool:
    """Reports an instance type that a node group lists, but not first."""
    launched = {offer.instance.name for offer in market.all}
    for wanted in () if market.karpenter else wishes.on(names.INSTANCE_TYPE_LABEL):
        for pool in job.platform.pools if not any(map(wanted.accepts, launched)) else ():
            for first, *others in pool.groups():
                if first.name in launched and any(wanted.accepts(each.name) for each in others):
                    message = (
                        f"the {who} selects {wanted}, but Cluster Autoscaler knows that node group of pool {pool.name} "
                        f"only by its first type, {first.name}, so the pod would stay Pending"
                    )
                    job.error(wanted.keys, "no-pool", message, f"use {first.name}; or remove the selector")
                    return True
    return False


def _no_labels(job: JobView, role: Role, who: str, wishes: Constraints, market: Offers, request: Resources) -> None:
    term = wishes.terms[0]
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
            fix = f"remove the selector, or replace it with {names.POOL_LABEL}: {_pools(usable)}"
        known = "which matches no pool's nodes" if _values(wanted.key, market.all) else "but no node has that label"
        job.error(wanted.keys or (role,), "no-pool", f"the {who} selects {wanted}, {known}", fix)
    if impossible:
        return
    # The class comes first, so that the fix speaks of the job's own selector.
    met: list[Requirement] = []
    offers = market.all
    for wanted in sorted(term, key=lambda wanted: wanted.key not in CHOICE_KEYS):
        if not (narrower := market.meeting([*met, wanted], offers)):
            message = f"the {who} selects {wanted}, but no node has that together with {', '.join(map(str, met))}"
            others = _pools(market.meeting([wanted]))
            values = _values(wanted.key, [offer for offer in offers if offer.room.holds(request)] or offers)
            fix = f"use {_choices(wanted, values)}" if values else "remove that selector"
            job.error(
                wanted.keys or (role,), "no-pool", message, f"{fix}; nodes with {wanted} are in the pool {others}"
            )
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


def _too_large(job: JobView, market: Offers, role: Role, who: str, offers: list[Offer], request: Resources) -> None:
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
        if job.setting(f"spark.kubernetes.{role}.request.cores") and who == role and millicores > 0:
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
        f"the {who} needs {amounts(request)} with overhead and sidecars, and fits no node of {_pools(offers)}: "
        f"the nearest, {nearest.instance.name}, has room for {amounts(room)}"
    )
    larger = [offer for offer in fitting(market.all, request) if offer.pool.has_gpus == (request.gpus > 0)]
    cheapest = min(larger, key=lambda offer: offer.instance.usd_per_hour or float("inf"), default=None)
    other = f", or select {cheapest.instance.name} in pool {cheapest.pool.name}" if cheapest else ""
    job.error(keys, "fits-no-node", message, f"use {' and '.join(changes)}{other}")


def _suitable(job: JobView, role: Role, offers: list[Offer], pod: pods.Pod) -> None:
    """Nodes that would take the pod, and should not."""
    keys, image = (role, "nodeSelector"), image_of(job, role)
    if image.architectures and not any(offer.instance.arch in image.architectures for offer in offers):
        built_for = one_of(image.architectures)
        message = f"the {role} selects only {offers[0].instance.arch} nodes, but {image.reference} is for {built_for}"
        job.error(keys, "architecture", message, f"select a pool of {built_for} nodes")
    if role == "driver" and all(offer.capacity == "spot" for offer in offers):
        message = "the driver selects only spot nodes, and the job fails when EC2 reclaims its node"
        job.error(keys, "driver-on-spot", message, "remove the selector from the driver, so that it runs on-demand")
    classes = {offer.pool.node_class for offer in offers}
    if role == "executor" and classes == {"driver"}:
        message = f"the executor's selectors leave only {_pools(offers)}, whose capacity is kept for drivers"
        job.warn(keys, "no-pool", message, "remove the selector, or add a pool for executors that meets it")
    elif not pod.gpus and (on_gpus := [offer for offer in offers if offer.pool.has_gpus]):
        message = f"the {role} asks for no GPU, but may start a GPU node of {_pools(on_gpus)}"
        job.warn((role, "tolerations"), "idle-gpu", message, "remove its GPU toleration, and select a CPU pool")
    elif names.SHARED_GPU_CLASS in classes:
        _shared_gpu(job, role, offers, pod)
    elif classes >= {"gpu", "mig"} or len({offer.pool.mig for offer in offers}) > 1:
        message = f"the {role} could get a whole GPU or a MIG slice of any size, from {_pools(offers)}"
        job.error(keys, "mig", message, f"select one: {names.CLASS_LABEL}: gpu, or a MIG pool by {names.POOL_LABEL}")
    elif "mig" in classes and pod.gpus > 1:
        message = f"the {role} asks for {pod.gpus} MIG slices, but a process can use only one"
        job.error((role, "gpu"), "mig", message, "ask for 1 slice and more executors, or for whole GPUs")


def _shared_gpu(job: JobView, role: Role, offers: list[Offer], pod: pods.Pod) -> None:
    keys = (role, "nodeSelector")
    if engine := features.gpu_engine(job):
        message = f"the engine {engine.name} takes nearly all of a GPU's memory, so it cannot run on a time slice"
        job.error(keys, "time-slices", message, "use --engine spark, or a whole GPU or a MIG slice")
    elif any(not offer.pool.time_slices for offer in offers):
        message = f"the {role} could get either a time slice or a GPU of its own, from {_pools(offers)}"
        job.error(
            keys, "time-slices", message, f"select one class: {names.CLASS_LABEL}: gpu or {names.SHARED_GPU_CLASS}"
        )
    elif pod.gpus > 1:
        message = f"the {role} asks for {pod.gpus} time slices, which would give it no more of the GPU than one"
        job.error((role, "gpu"), "time-slices", message, "ask for 1, and for more executors")


def _scratch(job: JobView, role: Role, offers: list[Offer]) -> None:
    """An emptyDir's size is a limit and no request, so the autoscaler does not see it."""
    disks = [offer.room.disk_mib for offer in offers]
    for volume in volumes(job, role):
        if volume.kind != "emptyDir" or volume.options.get("medium") == "Memory":
            continue
        try:
            size = quantity_mib(volume.options.get("sizeLimit", "0"))
        except ValueError:
            continue
        start = f"the volume {volume.name} may grow to {size // 1024} GiB, but"
        if size > max(disks):
            message = f"{start} the largest disk in {_pools(offers)} has room for {max(disks) // 1024} GiB"
            job.error(volume.keys, "scratch", message, "lower sizeLimit, or use an OnDemand volume claim")
        elif size > min(disks):
            message = f"{start} the {role} may get a node with room for {min(disks) // 1024} GiB"
            fix = f"request that much ephemeral-storage for Spark's container in {role}.template"
            job.warn(volume.keys, "scratch", message, fix)


def _gpu_stage(job: JobView, market: Offers) -> None:
    request = pods.stage_pod(job).request
    wishes = stage_constraints(job).requiring(names.CLASS_LABEL, str(job.stage_class))
    if offers := _offers(job, market, "executor", "GPU stage's executor", wishes, request):
        cheapest = min(offers, key=lambda offer: offer.instance.usd_per_hour or float("inf")).instance
        price = f" at ${cheapest.usd_per_hour:.2f} an hour" if cheapest.usd_per_hour else ""
        message = f"the GPU stage starts more nodes while it runs; one executor needs a {cheapest.name}{price}"
        job.report("note", ("metadata", "annotations"), "gpu-stages", message)


def _exceeds_quota(job: JobView, shortage: _Shortage | None) -> bool:
    """The dispatcher ends a job that is larger than its quota. One finding names every resource that is short."""
    team, driver, executor = job.team, pods.pod(job, "driver"), pods.pod(job, "executor")
    stage = pods.stage_pod(job).request if job.stage_class else Resources()
    count = max(1, executor.count)
    most = job.whole("spark.dynamicAllocation.maxExecutors", 0) if job.dynamic else 0
    for wanted in (count, most):
        needs, quotas, rooms = [], [], [shortage.room] if shortage else []
        for name, unit, show in (
            ("cpu_millicores", "CPU", cpu),
            ("memory_mib", "of memory", memory),
            ("gpus", "GPUs", str),
        ):
            limit, each = getattr(team.quota, name), getattr(executor, name)
            fixed = getattr(driver.request + stage, name)
            if limit is not None and fixed + each * wanted > limit:
                needs.append(f"{show(fixed + each * wanted)} {unit}")
                quotas.append(f"{show(limit)} {unit}")
                rooms.append(max(0, (limit - fixed) // each) if each else 0)
        if not needs:
            continue
        message = (
            f"the driver and {counted(wanted, 'executor')} need {' and '.join(needs)}, "
            f"but the quota of {team.name} is {' and '.join(quotas)}"
        )
        if wanted != count:
            job.warn(
                job.where("spark.dynamicAllocation.maxExecutors"), "over-quota", message, f"set it to {min(rooms)}"
            )
            return False
        message += f", and {shortage.describe(job, 'executor')}" if shortage else ""
        fewer = f"use at most {counted(min(rooms), 'executor')} of this size" if min(rooms) else "ask for less"
        job.error(_count_keys(job), "over-quota", message, f"{fewer}, or ask an admin to raise the team's quota")
        return True
    return False


def _count_keys(job: JobView) -> Keys:
    """The setting that decides how many executors the job starts with."""
    keys = ["executor.instances", *(f"dynamicAllocation.{name}Executors" for name in ("min", "initial") if job.dynamic)]
    return job.where(max((f"spark.{key}" for key in keys), key=lambda key: job.whole(key, 0)))
