"""Adapts a job that was written for another cluster, where only one change can make it run on this one."""

import re
from pathlib import PurePosixPath

from sparkeks.base import names
from sparkeks.base.rules import rule
from sparkeks.spec import constraints, pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import image_of
from sparkeks.spec.job import Keys, dig
from sparkeks.spec.objects import ACCOUNT
from sparkeks.spec.view import ROLES, Role, Setting
from sparkeks.spec.volumes import Volume, conf_prefix, volumes

_QUEUE_KEYS = ("queue", "yunikorn.apache.org/queue")
# The accounts that the operator's Helm chart and EMR on EKS create.
_USUAL_ACCOUNTS = re.compile(r"(.+-)?spark-operator-spark|emr-containers-sa-spark(-.+)?")
# Labels that name a group of nodes in data-on-eks, EKS, eksctl, early Karpenter, GKE and AKS.
_NODE_GROUP_LABELS = (
    *("NodeGroupType", "multiArch", "node.kubernetes.io/workload-type", "provisioner"),
    *("eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "karpenter.sh/provisioner-name"),
    *("cloud.google.com/gke-nodepool", "agentpool", "kubernetes.azure.com/agentpool"),
)
_ARCHITECTURE_WORDS = {"arm64": r"(?i)graviton|arm64", "amd64": r"(?i)x86|amd64|intel"}
_EMR_CLASS = re.compile(r"com\.amazon\.(ws\.)?emr\.[\w.]+|[\w.]+\.SQLEmrOptimizedCommitProtocol")
# JAVA_HOME names a folder of EMR's own image, so it is not carried over.
_DRIVER_VARIABLE = re.compile(r"spark\.(?:yarn\.appMasterEnv|emr-serverless\.driverEnv)\.(?!JAVA_HOME$)(.+)")
_NVME_MOUNTS = "/mnt/k8s-disks"


def adapt(draft: Draft) -> None:
    _queue(draft)
    _scheduler(draft)
    _cluster_manager(draft)
    _emr_classes(draft)
    _driver_variables(draft)
    _node_groups(draft)
    for role in ROLES:
        _service_account(draft, role)
        _host_paths(draft, role)


def _drop(draft: Draft, setting: Setting, code: str, why: str) -> None:
    draft.note(setting.keys, code, f"{setting}; it is left out, because {why}", "remove it")
    del dig(draft.manifest if setting.keys[0] == "metadata" else draft.spec, *setting.keys[:-1])[setting.keys[-1]]


@rule("queue", "The job names a queue other than its team's")
def _queue(draft: Draft) -> None:
    team, named = draft.team, draft.given_at(("batchSchedulerOptions", "queue"))
    for role in ROLES:
        for kind in ("labels", "annotations"):
            named += [setting for key, setting in pods.pod_metadata(draft, role, kind) if key in _QUEUE_KEYS]
    for setting in dict.fromkeys(named):
        owner = next((each for each in draft.platform.teams if setting.value in (each.queue, each.name)), None)
        if owner and owner.name != team.name:
            # Either the queue or the namespace is wrong.
            message = f"{setting}, but a job in the namespace {team.name} runs in the queue {team.queue}"
            draft.error(setting.keys, "queue", message, f"remove it, or set metadata.namespace to {owner.name}")
        elif setting.value != team.queue:
            _drop(draft, setting, "queue", f"a job in the namespace {team.name} runs in the queue {team.queue}")


def _scheduler(draft: Draft) -> None:
    places: list[Keys] = [("batchScheduler",), ("sparkConf", "spark.kubernetes.scheduler.name")]
    for role in ROLES:
        places += [(role, "schedulerName"), (role, "template", "spec", "schedulerName")]
        places.append(("sparkConf", f"spark.kubernetes.{role}.scheduler.name"))
    for setting in draft.given_at(*places):
        if setting.value != names.SCHEDULER:
            _drop(draft, setting, "scheduler", f"every job here is scheduled as a gang by {names.SCHEDULER}")


def _cluster_manager(draft: Draft) -> None:
    if (master := draft.setting("spark.master")) and master.value.strip().startswith(("yarn", "k8s://")):
        _drop(draft, master, "denied-setting", "the operator runs the job on the stack's cluster")
    for setting in draft.given_at(("driver", "kubernetesMaster")):
        if "kubernetes.default" not in setting.value:
            _drop(draft, setting, "denied-setting", "the driver runs its executors on the stack's cluster")
    if draft.flag("spark.shuffle.service.enabled") and (service := draft.setting("spark.shuffle.service.enabled")):
        why = "Kubernetes has no external shuffle service, and dynamic allocation uses shuffle tracking instead"
        _drop(draft, service, "allocation", why)


def _emr_classes(draft: Draft) -> None:
    """A job that names no image gets one of the stack's."""
    images = (image_of(draft, role) for role in ROLES)
    if all(each.known if each.reference else draft.platform.images.cpu_is_ours for each in images):
        for _, setting in draft.settings():
            if _EMR_CLASS.fullmatch(setting.value.strip()):
                _drop(draft, setting, "missing-class", "only EMR has this class, and S3A reads and writes s3:// here")


def _driver_variables(draft: Draft) -> None:
    """Without its variables, such as TZ or the day to process, a job would run with its code's defaults."""
    for key, setting in draft.prefixed(""):
        if not (found := _DRIVER_VARIABLE.fullmatch(key)):
            continue
        if found[1] in dict(pods.own_environment(draft, "driver")):
            _drop(draft, setting, "not-loaded", f"the job also sets the driver's variable {found[1]} in another way")
            continue
        meant = pods.variable_key("driver", found[1])
        draft.note(setting.keys, "not-loaded", f"{key} becomes {meant}, its name on Kubernetes", f"write {meant}")
        draft.conf[meant], draft.moved["sparkConf", meant] = draft.conf.pop(key), setting.keys


def _service_account(draft: Draft, role: Role) -> None:
    """Any other name may be that of an account which an admin has added."""
    ours, pod = draft.team.service_account, (role, "template", "spec")
    for setting in draft.given_at((role, "serviceAccount"), (*pod, "serviceAccountName"), (*pod, "serviceAccount")):
        # In data-on-eks each team's account has the name of its namespace.
        usual = setting.value == draft.team.name or _USUAL_ACCOUNTS.fullmatch(setting.value)
        cannot_drive = (role, setting.value) == ("driver", "default")
        if setting.value != ours and (usual or cannot_drive) and not draft.beside(ACCOUNT, setting.value):
            why = f"the job runs as `{ours}`, the service account that has the team's permissions"
            _drop(draft, setting, "service-account", why)


def _node_groups(draft: Draft) -> None:
    """Any other unknown label stays an error, since it may be there to keep the job off ordinary nodes."""
    foreign = set(_NODE_GROUP_LABELS).difference(*(pool.labels for pool in draft.platform.pools))
    entries = {
        role: [each for each in constraints.selector_entries(draft, role) if each[0] in foreign] for role in ROLES
    }
    for keys in {setting.keys for role in ROLES for _, setting in entries[role]}:
        draft.remove(keys)
    for role in ROLES:
        for key, setting in entries[role]:
            instead = _instead_of_group(draft, role, setting.keys, key, [setting.value])
            if instead and instead[0] not in constraints.node_selector(draft, role):
                constraints.require(draft, role, *instead)
                draft.moved[role, "nodeSelector", instead[0]] = draft.moved.get(setting.keys, setting.keys)
        affinity = (*constraints.affinity_keys(draft, role), "nodeAffinity", constraints.REQUIRED, "nodeSelectorTerms")
        for term in pods.parts(draft, *affinity):
            for part in pods.parts(draft, *term.keys, "matchExpressions"):
                if part.tree["key"] in foreign and part.tree["operator"] == "In" and part.tree.get("values"):
                    instead = _instead_of_group(draft, role, part.keys, part.tree["key"], part.tree["values"])
                    # A term without expressions matches no node.
                    key, values = instead or ("kubernetes.io/os", ["linux"])
                    draft.put(part.keys, {"key": key, "operator": "In", "values": values})


def _instead_of_group(draft: Draft, role: Role, at: Keys, key: str, groups: list[str]) -> tuple[str, list[str]] | None:
    """Keep what a group's name tells: a pool of this stack, or the architecture that the image may be built for."""
    start = f"selects {key}={','.join(groups)}, a node group of another cluster"
    if set(groups) <= {pool.name for pool in draft.platform.pools}:
        fix = f"select it with {names.POOL_LABEL}"
        draft.report_pod(role, "note", at, "no-pool", f"{start}; it runs in the pool of that name", fix)
        return names.POOL_LABEL, groups
    named = [arch for arch, words in _ARCHITECTURE_WORDS.items() if all(re.search(words, each) for each in groups)]
    message = f"{start}; it runs on any {named[0] + ' ' if named else ''}node that suits its size instead"
    fix = f"remove the selector, or choose a pool with the label {names.POOL_LABEL}"
    draft.report_pod(role, "warning", at, "no-pool", message, fix)
    return (names.ARCH_LABEL, named[:1]) if named else None


def _host_paths(draft: Draft, role: Role) -> None:
    """Pod Security refuses hostPath. Where the pod only wants room on the node's disks, an emptyDir gives it that."""
    for volume in volumes(draft, role):
        path = PurePosixPath(volume.options.get("path", ""))
        is_temporary = volume.is_scratch or str(path) == "/tmp"
        if volume.kind != "hostPath" or not (is_temporary or path.is_relative_to(_NVME_MOUNTS)):
            continue
        message = f"the volume {volume.name} is the hostPath {path}, which Pod Security refuses; it becomes an emptyDir"
        message += "" if is_temporary else ", which starts empty and is not shared with other pods"
        fix = "use an emptyDir, which is on the node's NVMe disks if it has any"
        draft.report("note" if is_temporary else "warning", volume.keys, "host-path", message, fix)
        _as_empty_dir(draft, role, volume)


def _as_empty_dir(draft: Draft, role: Role, volume: Volume) -> None:
    for rest, setting in draft.prefixed(conf_prefix(role, volume)):
        draft.remove(setting.keys)
        if rest.startswith("mount."):
            key = f"spark.kubernetes.{role}.volumes.emptyDir.{volume.name}.{rest}"
            draft.conf[key], draft.moved["sparkConf", key] = setting.value, setting.keys
    if volume.keys[0] != "sparkConf":
        draft.put(volume.keys, {"name": volume.name, "emptyDir": {}})
