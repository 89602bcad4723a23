"""A kubeconfig that holds no token: it asks the AWS CLI for one."""

import json
from collections.abc import Mapping
from typing import Any

KEY_VARIABLES = {
    "access_key": "AWS_ACCESS_KEY_ID",
    "secret_key": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
}


def kubeconfig(cluster: str, endpoint: str, authority: str, login: Mapping[str, Any]) -> str:
    """Return a kubeconfig as JSON. `login` has the form of `Cloud.login`."""
    args = ["eks", "get-token", "--cluster-name", cluster, "--region", login["region"], "--output", "json"]
    if profile := login.get("profile"):
        # Unlike AWS_PROFILE, the flag wins over keys in the environment, as `aws:profile` does.
        args += ["--profile", profile]
    if roles := login.get("roles"):
        args += ["--role-arn", roles[-1]["roleArn"]]
    command: dict[str, Any] = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws", "args": args}
    if env := [{"name": name, "value": login[key]} for key, name in KEY_VARIABLES.items() if login.get(key)]:
        command["env"] = env
    server = {"server": endpoint, "certificate-authority-data": authority}
    return json.dumps(single_context(cluster, server, {"exec": command}))


def single_context(name: str, cluster: Mapping[str, Any], user: Mapping[str, Any]) -> dict[str, Any]:
    """Return a kubeconfig with one cluster, one user and one context, which all have that name."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
