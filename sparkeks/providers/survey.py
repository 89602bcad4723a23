"""Reads what an existing cluster holds."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sparkeks.base.findings import UserError
from sparkeks.model.kubernetes.claims import KARPENTER_CRD, RECORD_NAME, RECORD_NAMESPACE, Contents


@contextmanager
def kubernetes(kubeconfig: str) -> Iterator[Any]:
    """Yield a lightkube client, and turn the errors of its requests into `UserError`."""
    import httpx2
    from lightkube import ApiError, Client, ConfigError, KubeConfig

    try:
        yield Client(
            KubeConfig.from_dict(json.loads(kubeconfig)),
            field_manager="sparkeks",
            timeout=httpx2.Timeout(60, connect=10),
        )
    except ApiError as error:
        fix = "deploy as a role whose access entry on that cluster has AmazonEKSClusterAdminPolicy"
        raise UserError(f"the cluster refused: {error}", fix, code="refused") from None
    except (httpx2.HTTPError, ConfigError, OSError) as error:
        fix = "run this from a network that can reach the cluster's API, with the AWS CLI on PATH"
        raise UserError(f"cannot reach the cluster: {error}", fix, code="unreachable") from None


def survey(client: Any) -> Contents:
    from lightkube.generic_resource import create_global_resource
    from lightkube.resources import apps_v1, core_v1, networking_v1, storage_v1

    kinds: list[Any] = [
        create_global_resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions"),
        core_v1.Namespace,
        core_v1.Node,
        storage_v1.StorageClass,
        networking_v1.IngressClass,
    ]
    objects = {kind.__name__: [item.to_dict() for item in client.list(kind)] for kind in kinds}
    for workload in (apps_v1.Deployment, apps_v1.DaemonSet):
        objects[workload.__name__] = [item.to_dict() for item in client.list(workload, namespace="*")]
    served = {
        (crd["metadata"]["name"], version["name"])
        for crd in objects["CustomResourceDefinition"]
        for version in crd["spec"]["versions"]
        if version["served"]
    }
    for kind, name, version in (
        ("NodePool", KARPENTER_CRD, "v1"),
        ("EC2NodeClass", "ec2nodeclasses.karpenter.k8s.aws", "v1"),
        ("Prometheus", "prometheuses.monitoring.coreos.com", "v1"),
    ):
        plural, _, group = name.partition(".")
        if (name, version) in served:
            # Without a namespace, this lists those of every namespace.
            objects[kind] = [
                item.to_dict() for item in client.list(create_global_resource(group, version, kind, plural))
            ]
    records = client.list(core_v1.ConfigMap, namespace=RECORD_NAMESPACE, fields={"metadata.name": RECORD_NAME})
    return Contents(objects, next((found.data or {} for found in records), {}))
