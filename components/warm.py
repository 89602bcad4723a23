"""The pods that keep each pool's warm nodes running, with the Spark image pulled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import pulumi
import pulumi_kubernetes as k8s

from sparkeks.base import names
from sparkeks.model.kubernetes import warm
from sparkeks.model.platform import Pool, Warm
from sparkeks.model.stack import Stack
from sparkeks.model.warm import warm_zones

from .context import ClusterRef, refusal
from .release import platform_namespace

_NO_WAIT = {"pulumi.com/skipAwait": "true"}


@dataclass(frozen=True, kw_only=True)
class WarmNodesArgs:
    stack: Stack
    cluster: ClusterRef
    cpu_image: pulumi.Input[str]
    gpu_image: pulumi.Input[str | None]
    # The instance types of each zone.
    offerings: pulumi.Input[Mapping[str, Sequence[str]]]
    # The NodePools or node groups that start the nodes.
    pools: Sequence[pulumi.Resource]


class WarmNodes(pulumi.ComponentResource):
    def __init__(self, name: str, args: WarmNodesArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:WarmNodes", name, None, opts)
        stack, cluster = args.stack, args.cluster
        namespace = platform_namespace(self, name, names.WARM_NAMESPACE, cluster, pod_security="restricted")
        on_gpus = pulumi.Output.all(gpu=args.gpu_image, cpu=args.cpu_image).apply(lambda got: got["gpu"] or got["cpu"])
        for pool in stack.pools:
            if not pool.warm:
                continue
            image = on_gpus if pool.has_gpus else args.cpu_image
            spec = pulumi.Output.from_input(args.offerings).apply(
                partial(_spec, stack, pool, pool.warm, cast(str, image))
            )
            k8s.apps.v1.Deployment(
                f"{name}-{pool.name}",
                # EC2 may be out of the type, which should not fail the deployment.
                metadata={"name": pool.name, "namespace": names.WARM_NAMESPACE, "annotations": _NO_WAIT},
                spec=cast(Any, spec),
                opts=cluster.options(self, namespace, *args.pools),
            )
        self.register_outputs({})


def _spec(stack: Stack, pool: Pool, nodes: Warm, image: str, offerings: Mapping[str, Sequence[str]]) -> Any:
    if not (zone := warm_zones(stack.pools, offerings).get(pool.name)):
        message = f"pool {pool.name} keeps {nodes.instance.name} warm, which none of the stack's zones offers"
        raise refusal(message, "name another of its types in `warmType`")
    return warm.deployment_spec(pool, nodes, zone, image, pool.ami or stack.settings.cluster.ami_release)
