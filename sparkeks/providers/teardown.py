"""Resources that act when they are deleted, so that a plain `pulumi destroy` leaves nothing.

State refers to these classes by module and name. Neither may change.
"""

import os
import sys
from typing import Any

from pulumi import dynamic

from sparkeks.providers.leftovers import Finder, Leftovers, remove_all
from sparkeks.providers.session import session

SKIP_VARIABLE = "SPARKEKS_SKIP_TEARDOWN"
# A GPU or metal instance can take a quarter of an hour to end.
TIMEOUT_S = 25 * 60
# How long after a cluster's end EKS may still deliver its logs.
LATE_LOGS_MS = 60 * 60 * 1000


class TeardownError(Exception):
    """An AWS resource blocks the deployment or the destroy. The message says what to do about it."""


class Passive(dynamic.ResourceProvider):
    """A provider that only stores its inputs. It is never replaced, which would run `delete` on a live cluster."""

    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        return dynamic.CreateResult(props["cluster"], props)

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=_olds != _news, replaces=[])

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_news)


class GateProvider(Passive):
    """Deletes instances, load balancers and volumes on destroy, after the node pools and before the controllers."""

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        if skipped():
            return
        if owner := _props.get("owner"):
            # Load balancers, and all else with the cluster's tags, belong to whoever owns the cluster.
            found = Leftovers(session(_props["login"]), owner, shared=True)
            _clear(_props, [found.instances, found.volumes])
        else:
            found = Leftovers(session(_props["login"]), _props["cluster"])
            _clear(_props, [found.instances, found.load_balancers, found.volumes])


class SweepProvider(Passive):
    """Removes what would block the VPC's deletion or the next `up`. It is deleted after the cluster."""

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        aws, cluster = session(props["login"]), props["cluster"]
        if _find_cluster(aws, cluster):
            raise TeardownError(
                f"an EKS cluster named {cluster} already exists in {aws.region_name} and does not belong to this "
                "stack; give this stack's cluster another name"
            )
        _drop_late_logs(aws, cluster)
        return super().create(props)

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        if skipped():
            return
        aws, cluster = session(_props["login"]), _props["cluster"]
        if live := _find_cluster(aws, cluster):
            if live["resourcesVpcConfig"].get("vpcId") != _props["vpc_id"]:
                return  # The name, and with it the tags, now belongs to another stack.
            raise TeardownError(
                f"cluster {cluster} still exists but is not in the stack's state, which can happen after `pulumi up` "
                f"is killed; run `aws eks delete-cluster --name {cluster} --region {aws.region_name}`, then destroy "
                "again"
            )
        found = Leftovers(aws, cluster)
        costly = [found.instances, found.load_balancers, found.volumes]
        rest = [found.target_groups, found.network_interfaces, found.security_groups, found.launch_templates]
        _clear(_props, [*costly, *rest])
        _drop_late_logs(aws, cluster, strict=False)
        if kept := found.kept_volumes():
            say(f"Kept EBS volumes that may hold data; they are billed until you delete them: {', '.join(kept)}")


class NoticeProvider(Passive):
    """Prints its message when it is deleted."""

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        if _props["message"]:
            say(_props["message"])


class Gate(dynamic.Resource, module="sparkeks", name="Gate"):
    """Inputs: `cluster` and `login`; on an existing cluster also `owner`, the value of the tag on what is ours."""


class Sweep(dynamic.Resource, module="sparkeks", name="Sweep"):
    """Inputs: `cluster`, `login` and `vpc_id`."""


class Notice(dynamic.Resource, module="sparkeks", name="Notice"):
    """Inputs: `cluster` and `message`."""


def _clear(props: dict[str, Any], finders: list[Finder]) -> None:
    if survivors := remove_all(finders, TIMEOUT_S):
        raise TeardownError(
            f"these resources belong to cluster {props['cluster']} in {props['login']['region']} and could not be "
            "removed:\n  "
            + "\n  ".join(survivors)
            + f"\nRemove them and run `pulumi destroy` again, or set {SKIP_VARIABLE}=1 to leave them behind."
        )


def _find_cluster(aws: Any, name: str) -> dict[str, Any] | None:
    eks = aws.client("eks")
    try:
        return dict(eks.describe_cluster(name=name)["cluster"])
    except eks.exceptions.ResourceNotFoundException:
        return None


def _drop_late_logs(aws: Any, cluster: str, *, strict: bool = True) -> None:
    """Delete the log group that EKS recreates for a deleted cluster's last lines. The next `up` would fail on it."""
    logs, name = aws.client("logs"), f"/aws/eks/{cluster}/cluster"
    groups = logs.describe_log_groups(logGroupNamePrefix=name)["logGroups"]
    if not (group := next((group for group in groups if group["logGroupName"] == name), None)):
        return
    streams = logs.describe_log_streams(logGroupName=name, orderBy="LastEventTime", descending=True, limit=1)
    last = max((stream.get("lastIngestionTime", 0) for stream in streams["logStreams"]), default=0)
    if "retentionInDays" not in group and last - group["creationTime"] < LATE_LOGS_MS:
        logs.delete_log_group(logGroupName=name)
    elif strict:
        raise TeardownError(
            f"log group {name} holds the logs of an earlier cluster; delete it, or give this cluster another name"
        )


def skipped() -> bool:
    if skip := os.environ.get(SKIP_VARIABLE, "") not in ("", "0"):
        say(f"{SKIP_VARIABLE} is set: instances, volumes and load balancers may be left behind.")
    return skip


def say(message: str) -> None:
    # The engine shows what a provider writes here; a provider has no other way to the user.
    print(message, file=sys.stderr, flush=True)  # noqa: T201
