"""A kubeconfig that holds no token: it asks the AWS CLI for one."""

import json
from collections.abc import Mapping
from typing import Any

_KEY_VARIABLES = {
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
    if env := [{"name": name, "value": login[key]} for key, name in _KEY_VARIABLES.items() if login.get(key)]:
        command["env"] = env
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": cluster, "cluster": {"server": endpoint, "certificate-authority-data": authority}}],
            "users": [{"name": cluster, "user": {"exec": command}}],
            "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": cluster}}],
            "current-context": cluster,
        }
    )
