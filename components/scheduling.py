"""The Spark operator, YuniKorn and the NVIDIA device plugin, which turn a SparkApplication into running pods."""

from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
import pulumi_kubernetes as k8s

from sparkeks.model import pins
from sparkeks.model.kubernetes import gpus, spark_operator, yunikorn
from sparkeks.model.kubernetes.namespaces import peer
from sparkeks.model.stack import Stack

from .context import ClusterRef
from .dispatcher import Dispatcher, DispatcherArgs
from .release import ChartArgs, install_chart, platform_namespace


@dataclass(frozen=True)
class SparkOperatorArgs:
    stack: Stack
    cluster: ClusterRef
    # The teams' namespaces: the chart puts a Role in each.
    namespaces: Sequence[pulumi.Resource]


class SparkOperator(pulumi.ComponentResource):
    """Kubeflow's Spark operator, watching the teams' namespaces, and the dispatcher that admits their jobs."""

    def __init__(self, name: str, args: SparkOperatorArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:SparkOperator", name, None, opts)
        stack, cluster, chart = args.stack, args.cluster, pins.CHARTS["spark-operator"]
        # No network policy: the control plane calls the webhook from addresses that change.
        namespace = platform_namespace(self, name, chart.namespace, cluster, pod_security="baseline")
        values = spark_operator.values(stack)
        rights = [self._watch_ingresses(name, team.name, args) for team in stack.teams if stack.settings.ingress]
        java = k8s.core.v1.ConfigMap(
            f"{name}-java",
            metadata={"name": spark_operator.JAVA_CONFIG_MAP, "namespace": chart.namespace},
            data=spark_operator.java_files(),
            opts=cluster.options(self, namespace, pods=False),
        )
        after = [namespace, java, *args.namespaces, *rights]
        install_chart(self, name, chart.name, values, stack, cluster, *after)
        Dispatcher(
            f"{name}-dispatcher", DispatcherArgs(stack, cluster, args.namespaces), pulumi.ResourceOptions(parent=self)
        )
        self.register_outputs({})

    def _watch_ingresses(self, name: str, team: str, args: SparkOperatorArgs) -> pulumi.Resource:
        role, opts = "spark-operator-ingresses", args.cluster.options(self, *args.namespaces, pods=False)
        metadata = k8s.meta.v1.ObjectMetaArgs(name=role, namespace=team)
        made = k8s.rbac.v1.Role(f"{name}-{team}", metadata=metadata, rules=spark_operator.INGRESS_RULES, opts=opts)
        home = pins.CHARTS["spark-operator"].namespace
        return k8s.rbac.v1.RoleBinding(
            f"{name}-{team}",
            metadata=metadata,
            role_ref={"api_group": "rbac.authorization.k8s.io", "kind": "Role", "name": role},
            subjects=[{"kind": "ServiceAccount", "name": spark_operator.SERVICE_ACCOUNT, "namespace": home}],
            opts=args.cluster.options(self, made, pods=False),
        )


class YuniKorn(pulumi.ComponentResource):
    """The scheduler of the teams' pods, with a queue for each team."""

    def __init__(self, name: str, args: ChartArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:YuniKorn", name, None, opts)
        stack, cluster, chart = args.stack, args.cluster, pins.CHARTS["yunikorn"]
        # Its API has no login, and lists every team's jobs.
        peers = [peer(cluster.prometheus_namespace)]
        namespace = platform_namespace(self, name, chart.namespace, cluster, pod_security="baseline", peers=peers)
        install_chart(self, name, chart.name, yunikorn.values(stack), stack, cluster, namespace)
        self.register_outputs({})


class DevicePlugin(pulumi.ComponentResource):
    """NVIDIA's device plugin, which advertises GPUs and MIG slices, and gives each pod only its own."""

    def __init__(self, name: str, args: ChartArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:DevicePlugin", name, None, opts)
        stack, cluster, chart = args.stack, args.cluster, pins.CHARTS["nvidia-device-plugin"]
        namespace = platform_namespace(self, name, chart.namespace, cluster, pod_security="privileged")
        values = gpus.device_plugin_values(stack)
        # It has no pod until a job asks for a GPU.
        install_chart(self, name, chart.name, values, stack, cluster, namespace, pods=False)
        self.register_outputs({})
