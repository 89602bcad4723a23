"""The one list of what a stack's settings turn on. The components, and the sizes of the nodes, follow from it."""

from sparkeks.model.settings import Settings


def needed_charts(settings: Settings, *, gpus: bool) -> list[str]:
    """Return the charts that the stack needs, including any that an existing cluster already has."""
    monitoring = settings.monitoring
    needs = (
        (("spark-operator", "yunikorn"), True),
        (("karpenter-crd", "karpenter"), settings.autoscaler == "karpenter"),
        (("cluster-autoscaler",), settings.autoscaler == "cluster-autoscaler"),
        (("nvidia-device-plugin",), gpus),
        (("kube-prometheus-stack",), monitoring.enabled),
        (("dcgm-exporter",), monitoring.enabled and gpus),
        (("metrics-server",), monitoring.metrics_server),
        (("aws-for-fluent-bit",), settings.logs.enabled),
        (("aws-load-balancer-controller", "nginx-ingress"), settings.ingress is not None),
    )
    return [chart for charts, needed in needs if needed for chart in charts]
