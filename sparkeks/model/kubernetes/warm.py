"""The Deployment that keeps a pool's warm nodes running."""

from sparkeks.base import names
from sparkeks.model import image
from sparkeks.model.kubernetes.common import CONFINED, Values
from sparkeks.model.platform import Pool, Warm


def deployment_spec(pool: Pool, warm: Warm, zone: str, reference: str, ami_release: str) -> Values:
    """Run one pod on each warm node. It requests nothing, so a job gets the whole node without evicting it."""
    labels = {"app.kubernetes.io/name": "sparkeks-warm", names.POOL_LABEL: pool.name}
    apart = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    container = {"name": "warm", "image": reference, "command": ["sleep", "infinity"], "securityContext": CONFINED}
    pod = {
        "nodeSelector": {
            names.POOL_LABEL: pool.name,
            names.INSTANCE_TYPE_LABEL: warm.instance.name,
            names.ZONE_LABEL: zone,
        },
        "tolerations": [{"key": taint.key, "operator": "Exists"} for taint in pool.taints],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": True, "runAsUser": image.SPARK_UID},
        "containers": [container],
    }
    return {
        "replicas": warm.nodes,
        "selector": {"matchLabels": labels},
        # Karpenter replaces only an empty node. A new AMI rolls these pods, and the new ones need other nodes.
        "strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}},
        "template": {"metadata": {"labels": labels, "annotations": {"sparkeks/ami-release": ami_release}}, "spec": pod},
    }
