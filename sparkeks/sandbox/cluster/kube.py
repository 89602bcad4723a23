"""The cluster as the stand-in controllers see it: objects as plain JSON, and the account that it is in."""

import json
from dataclasses import dataclass
from typing import Any

import requests

from sparkeks.sandbox.cloud.api import Json, client
from sparkeks.sandbox.instance import API_URL, Instance


@dataclass(frozen=True)
class Cluster:
    instance: Instance
    name: str
    region: str

    def aws(self, service: str) -> Any:
        return client(service, self.region)

    def eks(self, operation: str, **arguments: Any) -> Any:
        return getattr(self.aws("eks"), operation)(clusterName=self.name, **arguments)

    def request(self, method: str, path: str, body: Any = None, **query: str) -> Json:
        """Call the API server. The answer is empty if the object or its kind does not exist."""
        pki = self.instance.pki
        headers = {
            "Authorization": f"Bearer {(pki / 'token').read_text()}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        data = body and json.dumps(body)
        response = requests.request(
            method, API_URL + path, params=query, data=data, headers=headers, verify=str(pki / "ca.crt"), timeout=60
        )
        if response.status_code == 404:
            return {}
        if not response.ok:
            raise requests.HTTPError(f"{method} {path}: {response.text}")
        return dict(response.json())

    def items(self, path: str, **query: str) -> list[Json]:
        return list(self.request("GET", path, **query).get("items", []))

    def has_release(self, chart: str) -> bool:
        return bool(self.items("/apis/apps/v1/deployments", labelSelector=f"app.kubernetes.io/instance={chart}"))
