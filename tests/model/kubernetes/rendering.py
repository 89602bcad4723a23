"""Renders the releases of a plan with upstream's charts, from the folder that SPARKEKS_CHART_MIRROR names."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest

from sparkeks.base.yamlfile import dump_yaml
from sparkeks.model import pins
from sparkeks.model.kubernetes.release import source
from sparkeks.model.project import load_stack
from sparkeks.model.stack import Stack
from tests.model.kubernetes.support import PUBLIC, changed, program, read_yaml

RELEASE = "kubernetes:helm.sh/v3:Release"
# To Helm this is a prerelease, which a chart's constraints and image tags must allow for.
EKS_VERSION = f"v{pins.KUBERNETES}.6-eks-0a1b2c3"
IMAGE_MIRROR = "mirror.example.com"
# The shipped stacks, and one with what they leave out.
STACKS = ("dev", "prod", "autoscaler", "custom")
TAINTED_POOL = """
class: gpu
families: [g6]
enabled: false
taints: [{key: example.com/reserved, value: research, effect: NoExecute}]
"""


def mirror():
    folder = os.environ.get("SPARKEKS_CHART_MIRROR")
    return folder or pytest.skip("SPARKEKS_CHART_MIRROR does not name a folder with upstream's charts")


def write_project(root, project):
    for folder in ("stacks", "nodepools", "examples"):
        shutil.copytree(root / folder, project / folder)
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(root / name, project)
    (file,) = read_yaml((project / "stacks/Pulumi.prod.yaml").read_text())
    config = file["config"]
    config["sparkeks:ingress"] = PUBLIC
    config["sparkeks:image"] = {"mirror": IMAGE_MIRROR}
    config["sparkeks:pools"]["reserved"] = True
    (project / "stacks/Pulumi.custom.yaml").write_text(dump_yaml(file))
    placed = {"nodeSelector": {"role": "platform"}, "tolerations": [{"key": "company.example/platform"}]}
    config["sparkeks:cluster"] = {"existing": {"name": "Shared_EKS", **placed}}
    config["sparkeks:ingress"] = {"domain": PUBLIC["domain"]}
    del config["sparkeks:network"], config["sparkeks:pools"]
    (project / "stacks/Pulumi.existing.yaml").write_text(dump_yaml(file))
    config["sparkeks:autoscaler"] = "cluster-autoscaler"
    (project / "stacks/Pulumi.existing-autoscaler.yaml").write_text(dump_yaml(file))
    (project / "nodepools/reserved.yaml").write_text(TAINTED_POOL)
    return project


@cache
def helm_template(chart, release, namespace, values, crds):
    command = [program("helm"), "template", release, chart, "--namespace", namespace, "--values", "-"]
    # NGINX's schema refers to the internet. test_values checks our values against it.
    command += ["--kube-version", EKS_VERSION, "--skip-schema-validation", *["--include-crds"] * crds]
    return subprocess.run(command, input=values, capture_output=True, text=True)


@dataclass
class Rendered:
    stack: Stack
    resources: list

    @classmethod
    def of(cls, project, name):
        command = [sys.executable, "-m", "sparkeks", "plan", "--json", "-s", name]
        plan = json.loads(subprocess.run(command, cwd=project, capture_output=True, check=True).stdout)
        return cls(load_stack(project, name), plan["resources"])

    def inputs(self, type_):
        return [resource["inputs"] for resource in self.resources if resource["type"] == type_]

    def template(self, release, values=None, crds=False):
        mirrored = replace(changed(self.stack, charts={"mirror": mirror()}), directory=Path.cwd())
        chart, text = source(mirrored, release["name"]).chart, json.dumps(values or release.get("values", {}))
        return helm_template(chart, release["name"], release["namespace"], text, crds and not release["skipCrds"])

    def objects_of(self, release, crds=False):
        result = self.template(release, crds=crds)
        assert result.returncode == 0, result.stderr
        objects = [item for document in read_yaml(result.stdout) for item in document.get("items", [document])]
        for item in objects:
            item["metadata"].setdefault("namespace", release["namespace"])
        return objects

    def own_objects(self):
        """What Pulumi applies itself."""
        return [resource["inputs"] for resource in self.resources if "apiVersion" in resource["inputs"]]

    def objects(self, crds=False):
        charts = [item for release in self.inputs(RELEASE) for item in self.objects_of(release, crds)]
        return [*self.own_objects(), *charts]
