import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import replace
from string import Template

import pytest
import yaml

from sparkeks.model.kubernetes import gpus, ingress, logs, monitoring, spark_operator, yunikorn
from sparkeks.model.kubernetes.common import merge
from sparkeks.model.kubernetes.release import final_values
from sparkeks.model.settings import Settings

WORKSPACE = "https://aps-workspaces.us-west-2.amazonaws.com/workspaces/ws-1/"
PUBLIC = {
    "domain": "spark.example.com",
    "public": True,
    "certificateArn": "arn:aws:acm:us-west-2:111122223333:certificate/abc",
    "allowedCidrs": ["198.51.100.0/24"],
    "hostedZoneId": "Z0123456789",
}


def changed(stack, **settings):
    """The stack with these keys merged over its file's."""
    written = stack.settings.model_dump(by_alias=True, exclude_unset=True)
    return replace(stack, settings=Settings.model_validate(merge(written, settings)))


def values_by_chart(stack):
    """For a stack that has every feature on."""
    ours = {
        "spark-operator": spark_operator.values(stack),
        "yunikorn": yunikorn.values(stack),
        "nvidia-device-plugin": gpus.device_plugin_values(stack),
        "dcgm-exporter": gpus.dcgm_exporter_values(stack),
        "kube-prometheus-stack": monitoring.prometheus_stack_values(stack, WORKSPACE),
        "metrics-server": monitoring.metrics_server_values(stack),
        "aws-for-fluent-bit": logs.values(stack),
        "aws-load-balancer-controller": ingress.controller_values(stack, "vpc-1"),
        "nginx-ingress": ingress.nginx_values(stack, stack.settings.ingress),
    }
    return {chart: final_values(stack, chart, values) for chart, values in ours.items()}


def leaves(values, path=()):
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def read_yaml(text):
    return [document for document in yaml.load_all(text, _Loader) if document]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
    """The Prometheus CRDs hold a bare `=`, which YAML 1.1 takes for a type of its own."""


_Loader.add_constructor("tag:yaml.org,2002:value", lambda loader, node: node.value)


def program(name):
    path = shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
    return path or pytest.skip(f"{name} is not installed")


def dashboard_queries(board):
    """Each query with its legend, as Grafana sends it when every variable is All."""
    pairs = [(target["expr"], target["legendFormat"]) for panel in board["panels"] for target in panel["targets"]]
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            pairs.append((f"count by ({label}) ({series})", ""))
    values = {"__rate_interval": "1m"} | {v["name"]: v.get("allValue") for v in board["templating"]["list"]}
    return [(Template(query).substitute(values), legend) for query, legend in pairs]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(command, **options):
    """Runs a server, and ends it with its children."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
