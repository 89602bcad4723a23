"""Hands the job to the dispatcher: gates its pods, and says what must be kept for it while it runs."""

from dataclasses import replace

from sparkeks.base import names
from sparkeks.base.durations import parse_duration
from sparkeks.jobs.complete import gang
from sparkeks.spec import constraints, pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.job import Tree
from sparkeks.spec.view import DISPATCHER_ANNOTATIONS, ROLES, Role

# How much longer than the dispatcher YuniKorn must wait for a gang, or it would start the driver alone.
_MARGIN_S = 180


def fill(draft: Draft) -> None:
    """Call this once the pods have their sizes and selectors."""
    annotations = draft.spec["driver"]["annotations"]
    for key in DISPATCHER_ANNOTATIONS:
        if draft.annotation(key):
            annotations[key] = draft.annotation(key)
            draft.moved["driver", "annotations", key] = ("metadata", "annotations", key)
    _outlast_start_timeout(annotations)
    for role in ROLES:
        # Each waiting or finished job has a Service, which would add its variables to every new pod.
        pods.template_spec(draft, role).setdefault("enableServiceLinks", False)
    _gate(draft, "driver")
    if draft.dynamic:
        _gate(draft, "executor")
        # Spark would otherwise go on creating pods that can never run.
        in_quota = draft.team.quota.cpu_millicores // pods.pod(draft, "executor").cpu_millicores
        most = max(pods.initial_executors(draft), in_quota)
        draft.default("spark.kubernetes.allocation.maxPendingPods", str(most + 1))
    if draft.dynamic or constraints.pod_rules(draft, "executor"):
        annotations[names.RESERVE] = gang.as_annotation(_reserve(draft))
    else:
        annotations.pop(names.RESERVE, None)


def _outlast_start_timeout(annotations: Tree) -> None:
    try:
        seconds = parse_duration(annotations.get(names.START_TIMEOUT, ""))
    except ValueError:
        return  # there is none, or a check reports it
    annotations.setdefault(names.GANG_POLICY, f"placeholderTimeoutInSeconds={seconds + _MARGIN_S}")


def _gate(draft: Draft, role: Role) -> None:
    gates = pods.template_spec(draft, role).setdefault("schedulingGates", [])
    if {"name": names.GATE} not in gates:
        gates.append({"name": names.GATE})


def _reserve(draft: Draft) -> list[Tree]:
    """Return what the job needs to go on: one executor or its minimum, and one for its GPU stage."""
    executor = pods.pod(draft, "executor")
    if draft.dynamic:
        executor = replace(executor, count=max(1, draft.whole("spark.dynamicAllocation.minExecutors", 0)))
    groups = [gang.task_group(draft, "executor", executor)]
    if draft.stage_class:
        stage = gang.task_group(draft, "executor", pods.stage_pod(draft))
        groups.append(stage | {"name": names.STAGE_GROUP})
    return groups
