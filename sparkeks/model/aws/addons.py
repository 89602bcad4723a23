"""The configuration of the EKS add-ons. EKS refuses any key that an add-on's schema lacks."""

import json
from collections.abc import Mapping
from typing import Any

from sparkeks.base import names

EBS_DRIVER = "aws-ebs-csi-driver"
EBS_SERVICE_ACCOUNT = "ebs-csi-controller-sa"
# A node is not Ready without these. They are DaemonSets, which become active with no node at all.
BEFORE_NODES = ("vpc-cni", "kube-proxy", "eks-pod-identity-agent")


def configuration(addon: str, tags: Mapping[str, str], *, one_node: bool, policies: bool) -> str | None:
    # Both Deployments already tolerate the system taint. On a pool's node they would keep it from ever being empty.
    system = {names.CLASS_LABEL: names.SYSTEM_CLASS}
    values: dict[str, Any] = {
        "vpc-cni": {
            "enableNetworkPolicy": str(policies).lower(),
            "env": {
                "ENABLE_PREFIX_DELEGATION": "true",
                # Spark puts few pods on a node. The default would hold a second, idle /28 on each.
                "WARM_IP_TARGET": "2",
                "MINIMUM_IP_TARGET": "16",
                "ADDITIONAL_ENI_TAGS": json.dumps(dict(tags), sort_keys=True),
            },
        },
        "coredns": {"nodeSelector": system, "autoScaling": {"enabled": True, "minReplicas": 2, "maxReplicas": 10}},
        EBS_DRIVER: {"controller": {"nodeSelector": system, "extraVolumeTags": dict(tags)}},
    }
    if one_node:
        values["coredns"] = {"nodeSelector": system, "replicaCount": 1}
        values[EBS_DRIVER]["controller"]["replicaCount"] = 1
    return json.dumps(values[addon], sort_keys=True) if addon in values else None
