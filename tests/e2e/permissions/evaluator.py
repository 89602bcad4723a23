"""An IAM policy evaluator that is not ours: iam-simulate, from npm. Only tests run it."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from sparkeks.base.commands import call
from sparkeks.toolchain.tool import Tool
from tests.e2e.sandboxes import unavailable

HERE = Path(__file__).parent
ALLOWED = "Allowed"
DENIED = ("ImplicitlyDenied", "ExplicitlyDenied")


@dataclass(frozen=True)
class Call:
    caller: str
    action: str
    resource: str
    context: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.caller.rpartition(':')[2]}: {self.action} on {self.resource} {self.context or ''}".strip()


@dataclass(frozen=True)
class Policies:
    """Those that bear on a call, as parsed documents. `account` owns the resource."""

    account: str
    identity: list[dict] = field(default_factory=list)
    resource: dict | None = None
    boundary: dict | None = None


def _install(folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copy(HERE / "package.json", folder)
    call(["npm", "install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"], cwd=folder)


def install() -> Path:
    """Into the tools cache. The first time needs the network, so call this before entering a sandbox."""
    tool = Tool("iam-simulate", "the IAM policy evaluator", (HERE / "package.json").read_text(), _install)
    if not shutil.which("node") or not (tool.installed() or shutil.which("npm")):
        unavailable("the IAM policy evaluator needs node and npm on PATH")
    tool.install(print)
    return tool.folder


def evaluate(cases: list[tuple[Policies, Call]]) -> list[str]:
    """For each, `ALLOWED`, one of `DENIED`, or why the call or a policy is invalid."""
    batches: list[dict] = []
    for index, (policies, each) in enumerate(cases):
        if not index or policies != cases[index - 1][0]:
            batches.append({"policies": _simulation(policies), "requests": []})
        batches[-1]["requests"].append(
            {
                "principal": each.caller,
                "action": each.action,
                "resource": {"resource": each.resource, "accountId": policies.account},
                # The emulator speaks plain HTTP, where AWS's own endpoints speak TLS.
                "contextVariables": {"aws:SecureTransport": "true", **each.context},
            }
        )
    env = {**os.environ, "NODE_PATH": str(install() / "node_modules")}
    done = subprocess.run(
        ["node", HERE / "simulate.cjs"], input=json.dumps(batches), env=env, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def _simulation(policies: Policies) -> dict:
    return {
        "identityPolicies": [{"name": str(index), "policy": each} for index, each in enumerate(policies.identity)],
        "serviceControlPolicies": [],
        "resourceControlPolicies": [],
        "additionalSettings": {"s3": {"blockPublicAccess": True}},
        **({"resourcePolicy": policies.resource} if policies.resource else {}),
        **({"permissionBoundaryPolicies": [{"name": "b", "policy": policies.boundary}]} if policies.boundary else {}),
    }
