"""Finds a kubeconfig as kubectl does, and narrows it to one context."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sparkeks.base.findings import UserError, one_of
from sparkeks.base.yamlfile import read_document
from sparkeks.model.aws.kubeconfig import KEY_VARIABLES, single_context

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_GET_ONE = "run this in the Pulumi project, or get a kubeconfig with `aws eks update-kubeconfig --name CLUSTER`"


@dataclass(frozen=True)
class Context:
    """One cluster and one user, as the entries of a kubeconfig."""

    name: str
    cluster: dict[str, Any]
    user: dict[str, Any]
    namespace: str | None = None

    def as_kubeconfig(self) -> dict[str, Any]:
        return single_context(self.name, self.cluster, self.user)

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """Write a temporary kubeconfig for kubectl, in a folder that only this user can read."""
        with TemporaryDirectory(prefix="sparkeks-") as folder:
            path = Path(folder) / "kubeconfig"
            path.write_text(json.dumps(self.as_kubeconfig()))
            yield path

    def aws_login(self) -> dict[str, Any]:
        """Return the AWS identity that signs in to the cluster. S3 and CloudWatch are read with the same identity."""
        command = self.user.get("exec") or {}
        env = {entry["name"]: entry["value"] for entry in command.get("env") or ()}
        args = [part for arg in command.get("args") or () for part in str(arg).split("=", 1)]
        flags = dict(pairwise(args))
        login = {key: env.get(variable) for key, variable in KEY_VARIABLES.items()}
        role = flags.get("--role-arn") or flags.get("--role")
        profile = flags.get("--profile") or env.get("AWS_PROFILE")
        return {**login, "profile": profile, "roles": [{"roleArn": role}] if role else []}


def select_context(configs: list[tuple[Any, Path]], name: str | None) -> Context:
    """Merge kubeconfigs, each paired with its folder, and return a context. The first definition of a name wins."""
    entries: dict[str, dict[str, Any]] = {"context": {}, "cluster": {}, "user": {}}
    try:
        for config, folder in configs:
            name = name or config.get("current-context")
            for kind, known in entries.items():
                for entry in config.get(f"{kind}s") or ():
                    body = entry[kind] or {}
                    paths = {key: str(folder / body[key]) for key in _PATH_KEYS if body.get(key)}
                    known.setdefault(entry["name"], body | paths)
        if name not in entries["context"]:
            problem = f"has no context `{name}`" if name else "has no current context"
            fix = f"use --context with {one_of(entries['context'])}" if entries["context"] else _GET_ONE
            raise UserError(f"the kubeconfig {problem}", fix, code="kubeconfig")
        context = entries["context"][name]
        cluster = entries["cluster"][context["cluster"]]
        if not cluster.get("server"):
            raise KeyError("server")
        user = entries["user"][context["user"]] if context.get("user") else {}
    except (KeyError, TypeError, AttributeError) as error:
        reason = (
            f"{error} is missing" if isinstance(error, KeyError) else "it does not have the structure of a kubeconfig"
        )
        raise UserError(f"the kubeconfig cannot be used: {reason}", _GET_ONE, code="kubeconfig") from error
    return Context(str(name), cluster, user, context.get("namespace"))


def load_context(path: Path | None, name: str | None) -> Context:
    """Load a context from `path`, or else from KUBECONFIG, ~/.kube/config or the pod's service account."""
    listed = [Path(entry).expanduser() for entry in os.environ.get("KUBECONFIG", "").split(os.pathsep) if entry]
    paths = [path] if path else [entry for entry in listed or [Path.home() / ".kube" / "config"] if entry.exists()]
    if paths:
        return select_context([(read_document(entry).data, entry.resolve().parent) for entry in paths], name)
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if listed or name or not host or not _SERVICE_ACCOUNT.is_dir():
        raise UserError("there is no Pulumi project here, and no kubeconfig", _GET_ONE, code="kubeconfig")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Context(
        "in-cluster",
        {"server": server, "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt")},
        {"tokenFile": str(_SERVICE_ACCOUNT / "token")},
        (_SERVICE_ACCOUNT / "namespace").read_text().strip(),
    )
