"""Values of kube-prometheus-stack and metrics-server, and the IAM of Amazon Managed Prometheus and SNS."""

from urllib.parse import urlsplit

from sparkeks.base import names
from sparkeks.base.yamlfile import dump_yaml
from sparkeks.model import daemons, pins
from sparkeks.model.aws.iam import Scope, Statement, allow
from sparkeks.model.kubernetes import system
from sparkeks.model.kubernetes.common import (
    CONFINED,
    QUICK_ROLLOUT,
    Values,
    mirrored,
    on_every_node,
    on_system_nodes,
    resources,
    without_priority,
)
from sparkeks.model.kubernetes.ingress import url
from sparkeks.model.stack import Stack

PROMETHEUS_ACCOUNT = "kube-prometheus-stack-prometheus"
ALERTMANAGER_ACCOUNT = "kube-prometheus-stack-alertmanager"
GRAFANA_ACCOUNT = "kube-prometheus-stack-grafana"
_PROXY_ADDRESS = "127.0.0.1:8005"


def metrics_server_values(stack: Stack) -> Values:
    return {
        **on_system_nodes(stack),
        **without_priority(stack),
        "resources": resources(system.METRICS_SERVER, limit_mib=1024),
    }


def prometheus_stack_values(stack: Stack, workspace_url: str | None = None) -> Values:
    """`workspace_url` is the endpoint of the Amazon Managed Prometheus workspace, if there is one."""
    busybox = {"repository": pins.BUSYBOX_REPOSITORY, "tag": pins.BUSYBOX_TAG}
    node_labels = [names.POOL_LABEL, names.CLASS_LABEL, names.INSTANCE_TYPE_LABEL]
    node_name = {"sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "node"}
    return {
        # Helm itself never upgrades CRDs.
        "crds": {"upgradeJob": {"enabled": True, "image": {"busybox": busybox}, **on_system_nodes(stack)}},
        # EKS does not show these pods.
        **{part: {"enabled": False} for part in ("kubeEtcd", "kubeScheduler", "kubeControllerManager")},
        # AWS runs the API server, whose series would outnumber all the others.
        "kubeApiServer": {"enabled": False},
        "prometheusOperator": {
            **on_system_nodes(stack),
            "resources": resources(system.PROMETHEUS_OPERATOR, limit_mib=512),
            "prometheusConfigReloader": {"resources": resources(system.CONFIG_RELOADER)},
            # They only lint rules, and need two more jobs in every install and upgrade.
            "admissionWebhooks": {"enabled": False},
            "tls": {"enabled": False},
        },
        "prometheus": {"prometheusSpec": _prometheus(stack, workspace_url)},
        "alertmanager": {
            "alertmanagerSpec": {**on_system_nodes(stack), "resources": resources(system.ALERTMANAGER)},
            **({"config": sns_config(stack.cluster_name, topic)} if (topic := stack.settings.alerts.sns_topic) else {}),
        },
        "grafana": _grafana(stack, workspace_url),
        "kube-state-metrics": {
            **on_system_nodes(stack),
            "resources": resources(system.KUBE_STATE_METRICS, limit_mib=1024),
            # With it goes the right to read every Secret.
            "collectorsExclude": ["secrets"],
            "metricLabelsAllowlist": [f"nodes=[{','.join(node_labels)}]", "pods=[spark-role]"],
        },
        "prometheus-node-exporter": {
            **on_every_node(stack),
            "updateStrategy": QUICK_ROLLOUT,
            "containerSecurityContext": CONFINED,
            "resources": resources(daemons.NODE_EXPORTER, limit_mib=256),
            "prometheus": {"monitor": {"relabelings": [node_name]}},
        },
    }


def sns_config(cluster: str, topic: str) -> Values:
    """Return Alertmanager's configuration for an SNS topic. Its lists replace those of the chart's own."""
    publish = {
        "topic_arn": topic,
        "sigv4": {"region": topic.split(":")[3]},
        # SNS takes at most 100 characters.
        "subject": f'{cluster}: {{{{ .CommonLabels.alertname | printf "%.50s" }}}}',
        "message": "{{ range .Alerts.Firing }}{{ .Annotations.summary }}. {{ .Annotations.description }}\n{{ end }}",
        "send_resolved": False,
    }
    # These two always fire, for other rules to build on.
    silent = {"receiver": "null", "matchers": ['alertname =~ "Watchdog|InfoInhibitor"']}
    return {
        "route": {"receiver": "sns", "group_by": ["alertname", "namespace"], "routes": [silent]},
        "receivers": [{"name": "null"}, {"name": "sns", "sns_configs": [publish]}],
    }


def publish_statements(scope: Scope, topic: str) -> list[Statement]:
    """Allow publishing to the topic. Its KMS key is unknown, so allow any key, but only through SNS for it."""
    region, account = topic.split(":")[3:5]
    through_sns = {"kms:ViaService": f"sns.{region}.amazonaws.com", "kms:EncryptionContext:aws:sns:topicArn": topic}
    keys = f"arn:{scope.partition}:kms:{region}:{account}:key/*"
    return [
        allow("Publish", ["sns:Publish"], [topic]),
        allow("Encrypt", ["kms:Decrypt", "kms:GenerateDataKey"], [keys], {"StringEquals": through_sns}),
    ]


def _prometheus(stack: Stack, workspace_url: str | None) -> Values:
    spec = {
        **on_system_nodes(stack),
        "resources": resources(system.PROMETHEUS),
        # The series lie on the node's root volume, beside its images.
        "retentionSize": f"{stack.settings.cluster.system_nodes.disk_gib // 5}GB",
        # Otherwise only what is labelled as part of this release counts.
        "podMonitorSelectorNilUsesHelmValues": False,
        "serviceMonitorSelectorNilUsesHelmValues": False,
        "ruleSelectorNilUsesHelmValues": False,
    }
    if workspace_url:
        target = f"{workspace_url.rstrip('/')}/api/v1/remote_write"
        # The service takes at most 1 MB in a request.
        spec["remoteWrite"] = [
            {"url": target, "sigv4": {"region": stack.region}, "queueConfig": {"maxSamplesPerSend": 1000}}
        ]
    return spec


def _grafana(stack: Stack, workspace_url: str | None) -> Values:
    grafana = {
        **on_system_nodes(stack),
        "resources": resources(system.GRAFANA, limit_mib=1024),
        "admin": {"existingSecret": names.GRAFANA_SECRET},
        # By default it may read every Secret in the cluster, and shows any team's ConfigMap as a dashboard.
        "rbac": {"namespaced": True},
        "sidecar": {
            "dashboards": {"searchNamespace": stack.prefixed_if_shared(names.MONITORING_NAMESPACE)},
            "resources": resources(system.GRAFANA_SIDECAR, limit_mib=256),
        },
        "testFramework": {"enabled": False},
    }
    if ingress := stack.settings.ingress:
        grafana["grafana.ini"] = {"server": {"root_url": url(ingress, names.grafana_host(ingress.domain))}}
    if workspace_url:
        # Grafana signs requests only through a plugin, which it would download at every start.
        workspace = urlsplit(workspace_url)
        proxy = {
            "name": "sigv4-proxy",
            "image": mirrored(stack, pins.SIGV4_PROXY_IMAGE),
            "args": [
                "--name=aps",
                f"--region={stack.region}",
                f"--host={workspace.netloc}",
                f"--port={_PROXY_ADDRESS}",
            ],
            "resources": resources(system.SIGV4_PROXY, limit_mib=256),
            "securityContext": {**CONFINED, "readOnlyRootFilesystem": True},
        }
        grafana["extraContainers"] = dump_yaml([proxy])
        grafana["additionalDataSources"] = [
            {
                "name": "Amazon Managed Prometheus",
                "uid": "managed-prometheus",
                "type": "prometheus",
                "access": "proxy",
                "url": f"http://{_PROXY_ADDRESS}{workspace.path.rstrip('/')}",
                "jsonData": {"timeInterval": "30s"},
            }
        ]
    return grafana


def write_statements(workspace_arn: str) -> list[Statement]:
    return [allow("WriteMetrics", ["aps:RemoteWrite"], [workspace_arn])]


def query_statements(workspace_arn: str) -> list[Statement]:
    actions = ["aps:QueryMetrics", "aps:GetSeries", "aps:GetLabels", "aps:GetMetricMetadata"]
    return [allow("QueryMetrics", actions, [workspace_arn])]
