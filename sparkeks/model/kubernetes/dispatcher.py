"""The dispatcher's files, permissions and Deployment."""

import hashlib
import json
from pathlib import Path

from sparkeks.base import names, time_zones
from sparkeks.base.sizes import Resources
from sparkeks.model import pins
from sparkeks.model.aws.tenancy import rbac_rule
from sparkeks.model.guarantees import pool_capacity, shares
from sparkeks.model.kubernetes import system
from sparkeks.model.kubernetes.common import CONFINED, Values, critical, mirrored, on_system_nodes, resources
from sparkeks.model.platform import Pool
from sparkeks.model.stack import Stack

LABELS = {"app.kubernetes.io/name": "sparkeks-dispatcher"}
METRICS_PORT = 8080
# The dispatcher imports these modules of `base`. They too may import only the standard library.
_BASE_MODULES = ("__init__", "durations", "names", "selectors", "sizes")
_CONFIG = "config.json"
_NOBODY = 65534

# The dispatcher reads each node's pool from its labels.
CLUSTER_RULES = [rbac_rule("", ["nodes"], ["list", "watch"])]
OWN_RULES = [rbac_rule("coordination.k8s.io", ["leases"], ["get", "patch"], names.DISPATCHER)]
TEAM_RULES = [
    rbac_rule("", ["pods"], ["list", "watch", "patch", "delete"]),
    rbac_rule("sparkoperator.k8s.io", ["sparkapplications"], ["list", "watch", "patch", "delete"]),
    rbac_rule("sparkoperator.k8s.io", ["sparkapplications/status"], ["patch"]),
    rbac_rule("", ["events"], ["list", "create"]),
    rbac_rule("", ["configmaps"], ["patch"], names.QUEUE_CONFIG_MAP),
]


def _amount(resources: Resources) -> list[int]:
    return [resources.cpu_millicores, resources.memory_mib, resources.gpus]


def _pool(stack: Stack, pool: Pool) -> Values:
    """Describe a pool. The labels that its types share are listed only once for each capacity type."""
    labels = [
        [pool.node_labels(i, capacity, stack.settings.autoscaler) for i in pool.instance_types]
        for capacity in pool.capacity
    ]
    shared = [dict(sorted(set.intersection(*(set(node.items()) for node in nodes)))) for nodes in labels]
    types = [
        {
            "labels": {key: value for key, value in node.items() if key not in shared[0]},
            "room": _amount(pool.room(instance)),
            "size": _amount(pool.charge(instance, stack.settings.autoscaler)),
        }
        for instance, node in zip(pool.instance_types, labels[0], strict=True)
    ]
    return {
        "name": pool.name,
        "class": pool.node_class,
        "limit": _amount(pool_capacity(pool)),
        "taints": [
            [taint.key, taint.value, taint.effect] for taint in pool.taints if taint.effect != "PreferNoSchedule"
        ],
        "labels": shared,
        "types": types,
    }


def config(stack: Stack) -> Values:
    days, guaranteed = stack.settings.jobs.keep_finished_days, shares(stack)
    teams = {
        team.name: {
            "quota": [team.quota.cpu_millicores, team.quota.memory_mib, team.quota.gpus or 0],
            "guaranteed": {node_class: _amount(share) for node_class, share in guaranteed[team.name].items()},
        }
        for team in stack.teams
    }
    return {
        "keep_finished_s": days and days * 86400,
        "teams": teams,
        "time_zone_aliases": time_zones.aliases(),
        "pools": [_pool(stack, pool) for pool in stack.pools],
    }


def files(stack: Stack) -> dict[str, str]:
    """Return the dispatcher's code and settings, by their path in the pod."""
    package = Path(__file__).parents[2]
    sources = [package / "__init__.py", *sorted((package / "dispatcher").glob("*.py"))]
    sources += [package / "base" / f"{name}.py" for name in _BASE_MODULES]
    code = {path.relative_to(package.parent).as_posix(): path.read_text(encoding="utf-8") for path in sources}
    return code | {_CONFIG: json.dumps(config(stack), separators=(",", ":"))}


def config_map_data(contents: dict[str, str]) -> dict[str, str]:
    """Return the files with dots for slashes, which a ConfigMap's keys may not contain."""
    return {path.replace("/", "."): text for path, text in contents.items()}


def config_map_name(contents: dict[str, str]) -> str:
    """Name the ConfigMap after its content, so that a change starts a new pod and never reaches a running one."""
    return f"{names.DISPATCHER}-{hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:12]}"


def deployment_spec(stack: Stack, contents: dict[str, str]) -> Values:
    probe = {"httpGet": {"path": "/healthz", "port": "metrics"}, "timeoutSeconds": 10}
    container = {
        "name": names.DISPATCHER,
        "image": mirrored(stack, pins.PYTHON_IMAGE),
        "command": ["python3", "-S", "-m", "sparkeks.dispatcher", _CONFIG, str(METRICS_PORT)],
        "workingDir": "/app",
        "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
        "resources": resources(system.DISPATCHER, limit_mib=1024),
        "readinessProbe": {**probe, "periodSeconds": 5},
        "livenessProbe": {**probe, "periodSeconds": 30},
        "securityContext": {**CONFINED, "readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "app", "mountPath": "/app"}],
    }
    items = [{"key": key, "path": path} for key, path in zip(config_map_data(contents), contents, strict=True)]
    placed = on_system_nodes(stack)
    # Kubernetes would wait five minutes before it replaces the pod of a node that has failed.
    placed["tolerations"] += [
        {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
        for state in ("not-ready", "unreachable")
    ]
    pod = {
        **placed,
        **critical(stack),
        "serviceAccountName": names.DISPATCHER,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": _NOBODY, "runAsGroup": _NOBODY},
        "containers": [container],
        "volumes": [{"name": "app", "configMap": {"name": config_map_name(contents), "items": items}}],
    }
    # A rolling update is safe: the new pod waits for the old one's lease.
    return {"selector": {"matchLabels": LABELS}, "template": {"metadata": {"labels": LABELS}, "spec": pod}}
