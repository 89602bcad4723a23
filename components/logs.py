"""Pod logs in CloudWatch, where they outlive their nodes."""

import pulumi
import pulumi_aws as aws

from sparkeks.base import names
from sparkeks.model import pins
from sparkeks.model.kubernetes import logs

from .iam import PodRole, PodRoleArgs
from .release import ChartArgs, install_chart


class PodLogs(pulumi.ComponentResource):
    """Fluent Bit on every node. Each team has a log group, so that IAM can keep the others out of it."""

    def __init__(self, name: str, args: ChartArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:PodLogs", name, None, opts)
        stack, cluster, cloud = args.stack, args.cluster, args.cluster.cloud
        chart, child = pins.CHARTS["aws-for-fluent-bit"], pulumi.ResourceOptions(parent=self)
        groups = [
            aws.cloudwatch.LogGroup(
                f"{name}-team-{team}" if team else f"{name}-platform",
                name=names.log_group(stack.cluster_name, team),
                retention_in_days=stack.settings.logs.retention_days,
                tags=cloud.tags,
                opts=child,
            )
            for team in (None, *(team.name for team in stack.teams))
        ]
        statements = logs.statements(cloud)
        role = PodRole(name, PodRoleArgs(cluster, "logs", chart.namespace, logs.SERVICE_ACCOUNT, statements), child)
        self.release = install_chart(self, name, chart.name, logs.values(stack), stack, cluster, role, *groups)
        self.register_outputs({})
