"""Builds Karpenter's AWS controller from its Go module, and starts it against the sandbox's EC2."""

import json
import os
import shutil
import subprocess
from pathlib import Path


from sparkeks.base.commands import call, last_lines
from sparkeks.model.kubernetes import autoscalers
from sparkeks.sandbox import lifecycle, tools
from sparkeks.sandbox.instance import Instance
from tests.e2e.karpenter.ec2 import Ec2
from tests.e2e.sandboxes import require_sandbox, unavailable

GO = Path(__file__).with_name("go")
MODULE = "github.com/aws/karpenter-provider-aws"


def build(folder):
    flags = ["-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false", "-ldflags=-s -w"]
    env = {**os.environ, "CGO_ENABLED": "0", "GOWORK": "off"}
    call(["go", "build", *flags, "-o", folder / "controller", f"{MODULE}/cmd/controller"], cwd=GO, env=env)
    source = call(["go", "list", "-m", "-f", "{{.Dir}}", MODULE], cwd=GO, env=env).strip()
    # The module cache is read-only, and a copy of its modes could not be removed.
    (folder / "crds").mkdir()
    for crd in Path(source, "pkg/apis/crds").glob("*.yaml"):
        shutil.copyfile(crd, folder / "crds" / crd.name)


def installed():
    """The folder with `controller` and `crds/`."""
    recipe = "".join(path.read_text() for path in sorted(GO.iterdir()))
    karpenter = tools.Tool("karpenter", "Karpenter from source, which takes minutes", "go", recipe, build)
    if tools.missing_installers([karpenter]):
        unavailable("building Karpenter needs go on PATH")
    karpenter.install(print)
    return karpenter.folder


def start_karpenter(program, stack, zones, log, sold_out=()):
    prices = {name: i.usd_per_hour for name, i in stack.catalogue.types.items() if i.usd_per_hour}
    front = Ec2(stack.region, zones, prices, sold_out).serve()
    settings = autoscalers.karpenter_values(stack, "")["settings"]
    env = {
        "AWS_REGION": stack.region,
        "AWS_ENDPOINT_URL_EC2": front,
        "AWS_ENDPOINT_URL_SSM": front,
        "CLUSTER_NAME": settings["clusterName"],
        "EKS_CONTROL_PLANE": str(settings["eksControlPlane"]).lower(),
        "FEATURE_GATES": f"NodeOverlay={str(settings['featureGates']['nodeOverlay']).lower()}",
        "ISOLATED_VPC": "true",  # so that it takes on-demand prices from its own table
        "DISABLE_LEADER_ELECTION": "true",
        "BATCH_IDLE_DURATION": "2s",  # so that a busy machine does not split a gang
    }
    return subprocess.Popen([program], env=os.environ | env, stdout=log, stderr=log)


def run_trial(module, folder):
    """Runs a module of this package in a sandbox of its own, and returns what it saw."""
    options, instance = lifecycle.Options(), Instance("karpenter")
    require_sandbox()
    built = installed()
    lifecycle.down(instance)
    try:
        lifecycle.up(instance, options, print)
        trial = [instance.python, "-m", f"{__package__}.{module}", built]
        with (folder / "trial.log").open("w") as log:
            done = subprocess.run(instance.enter(trial), cwd=folder, env=instance.environment(), stdout=log, stderr=log)
    finally:
        lifecycle.down(instance)
    assert done.returncode == 0, f"see the logs in {folder}\n{last_lines((folder / 'trial.log').read_text())}"
    return json.loads((folder / "seen.json").read_text())
