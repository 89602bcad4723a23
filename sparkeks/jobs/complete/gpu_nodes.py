"""Chooses the instance types of executors with GPUs: those that have the GPU, and of those the cheaper layout."""

from sparkeks.base import names
from sparkeks.base.findings import one_of
from sparkeks.base.rules import rule
from sparkeks.jobs.placement.offers import Offer, Offers, fitting
from sparkeks.jobs.placement.placer import Placer
from sparkeks.spec import gpu_wishes, pods
from sparkeks.spec.constraints import constraints, require, wants_own_node
from sparkeks.spec.draft import Draft
from sparkeks.spec.gpu_wishes import gb_of
from sparkeks.spec.view import GPU_ANNOTATIONS, GPU_MEMORY_ANNOTATION, GPU_MODEL_ANNOTATION, TASKS_PER_GPU_ANNOTATION


def _at(annotation: str) -> tuple[str, ...]:
    return "metadata", "annotations", annotation


@rule("gpu-choice", "No node has the GPU model or the GPU memory that the job asks for")
def select_gpu(draft: Draft, market: Offers) -> None:
    """Call this before the executor has its size."""
    said = [key for key in GPU_ANNOTATIONS if draft.annotation(key)]
    if said and not pods.gpus(draft, "executor"):
        message = f"{said[0]} is set, but the executors ask for no GPU"
        draft.error(_at(said[0]), "no-gpu", message, f"add --gpu or {pods.ASK_FOR_GPU}, or remove it")
        return
    if TASKS_PER_GPU_ANNOTATION in said and not gpu_wishes.tasks_per_gpu(draft):
        message = f"`{draft.annotation(TASKS_PER_GPU_ANNOTATION)[:40]}` is not a number of tasks"
        draft.error(_at(TASKS_PER_GPU_ANNOTATION), "bad-value", message, 'write a whole number, like "2"')
    size, models = draft.annotation(GPU_MEMORY_ANNOTATION), gpu_wishes.models(draft.annotation(GPU_MODEL_ANNOTATION))
    if (least_gb := gpu_wishes.memory_gb(size) if size else 0) is None:
        draft.error(_at(GPU_MEMORY_ANNOTATION), "bad-value", f"`{size[:40]}` is not a size", "write it like 40g")
        return
    offers = [offer for offer in market.selected(constraints(draft, "executor")) if offer.instance.gpus]
    if not (offers and (least_gb or models)):
        return
    of_model = [offer for offer in offers if not models or offer.instance.gpu_name in models]
    if suitable := [offer for offer in of_model if gb_of(offer.pool, offer.instance) >= least_gb]:
        if len(suitable) < len(offers):
            require(draft, "executor", names.INSTANCE_TYPE_LABEL, sorted({offer.instance.name for offer in suitable}))
        # One type may be cut into slices of different sizes in different pools.
        if len(market.selected(constraints(draft, "executor"))) > len(suitable):
            require(draft, "executor", names.POOL_LABEL, sorted({offer.pool.name for offer in suitable}))
        return
    wanted = f"{one_of(name.upper() for name in models)} GPU" if models else "GPU"
    if least_gb:
        wanted += f" with {least_gb:g} GB or more"
    have = sorted({(gb_of(offer.pool, offer.instance), offer.instance.gpu_name.upper()) for offer in offers})
    choices = one_of(f"{name} ({gb:g} GB)" for gb, name in have)
    fix = f"choose among {choices}, or ask an admin to add a family to the pool"
    keys = _at(GPU_MEMORY_ANNOTATION if of_model else GPU_MODEL_ANNOTATION)
    draft.error(keys, "gpu-choice", f"the nodes that the job can run on have no {wanted}", fix)


def avoid_large_nodes(draft: Draft, market: Offers, *, sized: bool = True) -> None:
    """Karpenter fills as few nodes as it can, and a node with many GPUs often costs more than several with one.

    An executor that will be sized to fill its node is kept off those first, or it would grow to a share of one.
    """
    pod, wishes = pods.pod(draft, "executor"), constraints(draft, "executor")
    tiers = market.tiers(wishes) if pod.gpus else []
    offers = [offer for tier in tiers for offer in tier]
    if any((_is_paid_for(o) and o.room.gpus > pod.gpus) or o.pool.mig or o.pool.time_slices for o in offers):
        return
    small = [[offer for offer in fitting(tier, pod.request) if offer.room.gpus == pod.gpus] for tier in tiers]
    alone = wants_own_node(draft, "executor")

    def placed(among: list[list[Offer]]) -> tuple[int, float]:
        nodes, left = Placer(market.karpenter).place("executor", pod.request, pod.count, among, alone)
        return left, round(sum((each.usd_per_hour_each or float("inf")) * each.count for each in nodes), 6)

    if any(small) and (apart := placed(list(filter(None, small)))) < (packed := placed(tiers)):
        require(draft, "executor", names.INSTANCE_TYPE_LABEL, sorted({o.instance.name for tier in small for o in tier}))
        if not sized:
            return
        saving = f"for ${apart[1]:.2f} an hour instead of ${packed[1]:.2f}"
        reason = saving if apart[0] == packed[0] else "which fits the pool's limits"
        fix = f"to share a larger node, select it with {names.INSTANCE_TYPE_LABEL} in executor.nodeSelector"
        draft.note(("executor",), "idle-gpu", f"each executor gets a node of its own, {reason}", fix)


def _is_paid_for(offer: Offer) -> bool:
    return offer.is_reserved or bool(offer.pool.warm and offer.pool.warm.instance == offer.instance)
