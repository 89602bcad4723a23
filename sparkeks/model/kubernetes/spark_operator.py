"""Values of the Spark operator."""

from pathlib import Path
from typing import Any

from sparkeks.model.kubernetes import system
from sparkeks.model.kubernetes.common import Values, critical, on_system_nodes, resources
from sparkeks.model.kubernetes.ingress import INGRESS_CLASS, url
from sparkeks.model.stack import Stack

# Each worker runs spark-submit, which is a JVM, in the controller's pod.
_MIB_PER_WORKER = 400

SERVICE_ACCOUNT = "spark-operator-controller"
# The controller reads a job's Ingress through its cache, which the chart's own rules do not let it fill. It then
# waits for ever, and the job stays SUBMITTED whatever its pods do.
INGRESS_RULES: list[Any] = [
    {"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"], "verbs": ["list", "watch"]}
]


JAVA_CONFIG_MAP = "spark-submit-java"


def java_files() -> dict[str, str]:
    return {"java": Path(__file__).with_name("submit-java.sh").read_text(encoding="utf-8")}


def _quick_submit(stack: Stack) -> Values:
    """Run spark-submit through submit-java.sh, unless the stack sets one of these lists: Helm would replace ours."""
    home, own = "/opt/sparkeks/jdk", stack.settings.charts.values.get("spark-operator", {}).get("controller") or {}
    ours = {
        "env": [{"name": "JAVA_HOME", "value": home}],
        "volumes": [
            {"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}},
            {"name": "java", "configMap": {"name": JAVA_CONFIG_MAP, "defaultMode": 0o555}},
        ],
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}, {"name": "java", "mountPath": f"{home}/bin"}],
    }
    return {} if any(key in own for key in (*ours, "envFrom")) else ours


def values(stack: Stack) -> Values:
    placed = {**on_system_nodes(stack), **critical(stack)}
    # `batchScheduler` stays off: it would overwrite our task groups with ones that leave out GPUs.
    controller = {
        **placed,
        **_quick_submit(stack),
        "workers": system.SPARK_OPERATOR.memory_mib // _MIB_PER_WORKER,
        "resources": resources(system.SPARK_OPERATOR, limit_mib=3072),
    }
    if ingress := stack.settings.ingress:
        # A job's name and namespace may be too long for one DNS label, which is all that a wildcard certificate
        # covers, and the operator stops following a job whose Ingress it cannot create. The id always fits.
        controller["uiIngress"] = {
            "enable": True,
            "urlFormat": url(ingress, "{{$appId}}." + ingress.domain),
            "ingressClassName": stack.prefixed_if_shared(INGRESS_CLASS),
        }
    return {
        "controller": controller,
        "webhook": {**placed, "resources": resources(system.SPARK_WEBHOOK, limit_mib=512)},
        # Helm itself never upgrades CRDs.
        "hook": {"upgradeCrd": True, **on_system_nodes(stack)},
        "spark": {
            "jobNamespaces": [team.name for team in stack.teams],
            # Each team has these before the operator exists, with its IAM role.
            "serviceAccount": {"create": False},
            "rbac": {"create": False},
        },
        "prometheus": {"metrics": {"labels": "namespace"}},
    }
