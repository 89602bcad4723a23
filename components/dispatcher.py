"""The dispatcher, which holds each job back until all of it fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import pulumi
import pulumi_kubernetes as k8s

from sparkeks.base import names
from sparkeks.model.kubernetes import dispatcher
from sparkeks.model.kubernetes.namespaces import peer
from sparkeks.model.stack import Stack

from .context import ClusterRef
from .release import platform_namespace

_RBAC = "rbac.authorization.k8s.io"
_ROLE = "sparkeks-dispatcher"
_SUBJECT: Any = {"kind": "ServiceAccount", "name": names.DISPATCHER, "namespace": names.DISPATCHER_NAMESPACE}


@dataclass(frozen=True)
class DispatcherArgs:
    stack: Stack
    cluster: ClusterRef
    # The teams' namespaces.
    namespaces: Sequence[pulumi.Resource]


class Dispatcher(pulumi.ComponentResource):
    def __init__(self, name: str, args: DispatcherArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:Dispatcher", name, None, opts)
        stack, cluster, home = args.stack, args.cluster, names.DISPATCHER_NAMESPACE
        # Its metrics name every team's jobs.
        namespace = platform_namespace(
            self, name, home, cluster, pod_security="restricted", peers=[peer(cluster.prometheus_namespace)]
        )
        early = cluster.options(self, namespace, pods=False)
        metadata: k8s.meta.v1.ObjectMetaArgsDict = {"name": names.DISPATCHER, "namespace": home}

        role = k8s.rbac.v1.ClusterRole(name, metadata={"name": _ROLE}, rules=dispatcher.CLUSTER_RULES, opts=early)
        contents = dispatcher.files(stack)
        needs: list[pulumi.Resource] = [
            k8s.core.v1.ServiceAccount(name, metadata=metadata, opts=early),
            k8s.rbac.v1.ClusterRoleBinding(
                name,
                metadata={"name": _ROLE},
                role_ref={"api_group": _RBAC, "kind": "ClusterRole", "name": _ROLE},
                subjects=[_SUBJECT],
                opts=cluster.options(self, role, pods=False),
            ),
            self._grant(name, home, dispatcher.OWN_RULES, early),
            # Pulumi creates the Lease and the teams' ConfigMaps, since RBAC cannot limit `create` to one name.
            k8s.coordination.v1.Lease(name, metadata=metadata, opts=early),
            k8s.core.v1.ConfigMap(
                name,
                metadata={"name": dispatcher.config_map_name(contents), "namespace": home},
                data=dispatcher.config_map_data(contents),
                opts=early,
            ),
        ]
        in_teams = cluster.options(self, *args.namespaces, pods=False)
        for team in stack.teams:
            queue: k8s.meta.v1.ObjectMetaArgsDict = {"name": names.QUEUE_CONFIG_MAP, "namespace": team.name}
            needs.append(k8s.core.v1.ConfigMap(f"{name}-{team.name}", metadata=queue, opts=in_teams))
            needs.append(self._grant(f"{name}-{team.name}", team.name, dispatcher.TEAM_RULES, in_teams))
        spec = cast(Any, dispatcher.deployment_spec(stack, contents))
        k8s.apps.v1.Deployment(name, metadata=metadata, spec=spec, opts=cluster.options(self, *needs))
        self.register_outputs({})

    def _grant(self, name: str, namespace: str, rules: list[Any], opts: pulumi.ResourceOptions) -> pulumi.Resource:
        metadata: k8s.meta.v1.ObjectMetaArgsDict = {"name": _ROLE, "namespace": namespace}
        role = k8s.rbac.v1.Role(name, metadata=metadata, rules=rules, opts=opts)
        return k8s.rbac.v1.RoleBinding(
            name,
            metadata=metadata,
            role_ref={"api_group": _RBAC, "kind": "Role", "name": _ROLE},
            subjects=[_SUBJECT],
            opts=opts.merge(pulumi.ResourceOptions(depends_on=[role])),
        )
