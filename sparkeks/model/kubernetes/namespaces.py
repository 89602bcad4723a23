"""The platform's namespaces, and who may connect to their pods."""

from collections.abc import Sequence

from sparkeks.base import names
from sparkeks.model import pins
from sparkeks.model.kubernetes.common import Values
from sparkeks.model.stack import Stack

NGINX = pins.CHARTS["nginx-ingress"].namespace


def chart_namespace(stack: Stack, chart: str) -> str:
    namespace = pins.CHARTS[chart].namespace
    return stack.prefixed_if_shared(namespace) if namespace == names.MONITORING_NAMESPACE else namespace


def prometheus_namespace(stack: Stack) -> str:
    """Return the namespace of the Prometheus that scrapes the platform."""
    theirs = stack.existing and stack.existing.prometheus
    return theirs.namespace if theirs else stack.prefixed_if_shared(names.MONITORING_NAMESPACE)


def peer(namespace: str) -> Values:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}


def network_policy(peers: Sequence[Values]) -> Values:
    """Admit the namespace's own pods and the peers. Probes and forwarded ports come from the node, and pass."""
    return {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {}}, *peers]}]}
