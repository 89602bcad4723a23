"""Writes YuniKorn's task groups from the same arithmetic as the pods' requests.

The operator's own groups count only the CPU and memory fields. YuniKorn drops a placeholder that is smaller than its
pod in any resource, so with them a job that asks for GPUs, disk or sidecars loses its gang.
"""

import json

from sparkeks.base import names
from sparkeks.base.findings import Severity
from sparkeks.base.names import TASK_GROUP_NAME, TASK_GROUPS
from sparkeks.base.rules import rule
from sparkeks.jobs.complete.basics import PROTECTION
from sparkeks.spec import constraints, pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.job import Tree, branch
from sparkeks.spec.view import ROLES, Role

QUEUE_LABEL = "queue"


@rule("task-groups", "The job's own gang settings are replaced, or a pod affinity prevents gang scheduling")
def fill(draft: Draft) -> None:
    _take_over(draft)
    groups = []
    for role in ROLES:
        section, pod = draft.spec[role], pods.pod(draft, role)
        section.setdefault("schedulerName", names.SCHEDULER)
        branch(section, "labels").setdefault(QUEUE_LABEL, draft.team.queue)
        annotations = branch(section, "annotations")
        # YuniKorn refuses a group without members.
        if pod.count and not _placed_by_other_pods(draft, role):
            annotations[TASK_GROUP_NAME] = f"spark-{role}"
            groups.append(task_group(draft, role, pod))
        else:
            annotations.pop(TASK_GROUP_NAME, None)
    annotations, ours = draft.spec["driver"]["annotations"], as_annotation(groups)
    if annotations.get(TASK_GROUPS, ours) != ours:
        message = "the job's task groups are replaced with ones that match its pods"
        draft.note(("driver", "annotations", TASK_GROUPS), "task-groups", message, "remove the annotation")
    annotations[TASK_GROUPS] = ours


def as_annotation(groups: list[Tree]) -> str:
    return json.dumps(groups, separators=(",", ":"), sort_keys=True)


def _placed_by_other_pods(draft: Draft, role: Role) -> bool:
    """A placeholder cannot follow such a rule: it would wait for pods that wait for it, or repel its own pod."""
    rules = constraints.pod_rules(draft, role) if role == "executor" else []
    if rules:
        message = "the executors have a required pod affinity or topology spread, so they are not scheduled as a gang"
        fix = "remove the rule, or make it a preference; a job's pods share one zone anyway"
        draft.warn(rules[0].keys, "task-groups", message, fix)
    return bool(rules)


def _take_over(draft: Draft) -> None:
    """With `batchScheduler` set, the operator would overwrite the groups."""
    if draft.spec.get("batchScheduler") in (names.SCHEDULER, ""):
        del draft.spec["batchScheduler"]
        message = "batchScheduler is removed, because the operator's task groups leave out GPUs, disk and sidecars"
        fix = "remove batchScheduler; YuniKorn still schedules the job as a gang"
        severity: Severity = "warning" if pods.gpus(draft, "executor") else "note"
        draft.report(severity, ("batchScheduler",), "task-groups", message, fix)


def task_group(draft: Draft, role: Role, pod: pods.PodSet) -> Tree:
    amounts = {"cpu": f"{pod.cpu_millicores}m", "memory": f"{pod.memory_mib}Mi"}
    if pod.gpus:
        amounts[names.GPU] = str(pod.gpus)
    if pod.disk_mib:
        amounts["ephemeral-storage"] = f"{pod.disk_mib}Mi"
    key, value = PROTECTION[draft.platform.cluster.autoscaler]
    affinity = draft.get(*constraints.affinity_keys(draft, role), "nodeAffinity")
    group = {
        "name": f"spark-{role}",
        "minMember": pod.count,
        "minResource": amounts,
        "nodeSelector": {label: setting.value for label, setting in constraints.node_selector(draft, role).items()},
        "tolerations": constraints.tolerations(draft, role),
        "affinity": affinity and {"nodeAffinity": affinity},
        "annotations": {key: value},
    }
    return {name: part for name, part in group.items() if part}
