"""EKS. A cluster is a real Kubernetes; its node groups, add-ons and access settings are records that it acts on."""

import base64
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from moto.ec2.models import ec2_backends
from moto.utilities.utils import get_partition

from sparkeks.model import pins
from sparkeks.sandbox.cloud.api import AwsError, Json, client, not_found
from sparkeks.sandbox.instance import ACCOUNT, AMI, API_URL, SERVICE_RANGE

ADDON_VERSION = "v1.0.0-eksbuild.1"
_YEAR_S = 365 * 86400


class Kubernetes(Protocol):
    def start(self, name: str, region: str) -> None: ...
    def stop(self) -> None: ...
    def authority(self) -> bytes: ...


@dataclass(frozen=True)
class Collection:
    """A kind of record under a cluster, by the names that EKS gives it in replies."""

    one: str
    many: str
    key: str
    defaults: Json


COLLECTIONS = {
    "access-entries": Collection("accessEntry", "accessEntries", "principalArn", {"type": "STANDARD"}),
    "addons": Collection("addon", "addons", "addonName", {"addonVersion": ADDON_VERSION}),
    "node-groups": Collection(
        "nodegroup",
        "nodegroups",
        "nodegroupName",
        {"amiType": "AL2023_x86_64_STANDARD", "capacityType": "ON_DEMAND"},
    ),
    "pod-identity-associations": Collection("association", "associations", "associationId", {}),
}


def merge(record: Json, change: Json) -> None:
    """Apply an update request. Labels and taints come as additions and removals, all else as new values."""
    for name, value in change.items():
        if name == "labels":
            kept = {key: text for key, text in record.get(name, {}).items() if key not in value.get("removeLabels", [])}
            record[name] = kept | value.get("addOrUpdateLabels", {})
        elif name == "taints":
            added = value.get("addOrUpdateTaints", [])
            gone = {taint["key"] for taint in [*added, *value.get("removeTaints", [])]}
            record[name] = [taint for taint in record.get(name, []) if taint["key"] not in gone] + added
        else:
            record[name] = {**record.get(name, {}), **value} if isinstance(value, dict) else value


def _stamped(record: Json) -> Json:
    return {"tags": {}, **record, "status": "ACTIVE", "createdAt": time.time(), "modifiedAt": time.time()}


def _update() -> Json:
    return {"update": {"id": str(uuid.uuid4()), "status": "Successful"}}


class Eks:
    def __init__(self, kubernetes: Kubernetes) -> None:
        self._kubernetes = kubernetes
        self._cluster: Json = {}
        self._region = ""
        self._records: dict[str, dict[str, Json]] = {}
        self._policies: dict[str, dict[str, Json]] = {}
        self._lifecycle = threading.Lock()

    def answer(self, region: str, method: str, path: list[str], query: Mapping[str, Any], body: Json) -> Json:
        here = self._cluster if region == self._region else {}
        match method, path:
            case "GET", ["addons", "supported-versions"]:
                versions = [{"addonVersion": ADDON_VERSION, "compatibilities": [{"defaultVersion": True}]}]
                return {"addons": [{"addonName": query.get("addonName"), "addonVersions": versions}]}
            case "GET", ["cluster-versions"]:
                support = {"versionStatus": "STANDARD_SUPPORT", "endOfStandardSupportDate": time.time() + _YEAR_S}
                return {"clusterVersions": [{"clusterVersion": version, **support} for version in pins.AMI_KUBELETS]}
            case _, ["tags", arn]:
                return self._tags(arn, body.get("tags", {}), query.get("tagKeys", []))
            case "GET", ["clusters"]:
                return {"clusters": [here["name"]] if here else []}
            case "POST", ["clusters"]:
                return {"cluster": self._create(region, body)}
            case _, ["clusters", name, *_] if name != here.get("name"):
                raise not_found(f"cluster {name}")
            case "GET", ["clusters", _]:
                return {"cluster": here}
            case "DELETE", ["clusters", _]:
                return {"cluster": self._delete()}
            case "POST", ["clusters", _, "updates" | "update-config"]:
                merge(here, body)
                return _update()
            case "GET", ["clusters", _, "updates", _]:
                return _update()
            case _, ["clusters", _, kind, *rest] if kind in COLLECTIONS:
                return self._collection(kind, method, rest, body)
        raise AwsError("UnsupportedOperationException", f"the sandbox's EKS has no {method} /{'/'.join(path)}")

    def _arn(self, resource: str) -> str:
        return f"arn:{get_partition(self._region)}:eks:{self._region}:{ACCOUNT}:{resource}"

    def _create(self, region: str, body: Json) -> Json:
        with self._lifecycle:
            name = body["name"]
            if self._cluster:
                code = "ResourceInUseException" if name == self._cluster["name"] else "ResourceLimitExceededException"
                raise AwsError(code, f"a sandbox holds one cluster, and this one has {self._cluster['name']}")
            ec2 = ec2_backends[ACCOUNT][region]
            vpc = ec2.get_subnet(body["resourcesVpcConfig"]["subnetIds"][0]).vpc_id
            self._kubernetes.start(name, region)
            tags = {f"kubernetes.io/cluster/{name}": "owned", "aws:eks:cluster-name": name}
            group = ec2.create_security_group(f"eks-cluster-sg-{name}", "Made by EKS", vpc_id=vpc, tags=tags)
            self._region, self._records, self._policies = region, {kind: {} for kind in COLLECTIONS}, {}
            cluster = {
                "arn": self._arn(f"cluster/{name}"),
                "version": pins.KUBERNETES,
                "endpoint": API_URL,
                "certificateAuthority": {"data": base64.b64encode(self._kubernetes.authority()).decode()},
                "identity": {"oidc": {"issuer": API_URL}},
                "kubernetesNetworkConfig": {"ipFamily": "ipv4", "serviceIpv4Cidr": SERVICE_RANGE},
                "resourcesVpcConfig": {"vpcId": vpc, "clusterSecurityGroupId": group.id},
            }
            merge(cluster, body)
            self._cluster = _stamped(cluster)
            return self._cluster

    def _delete(self) -> Json:
        with self._lifecycle:
            if self._cluster.get("deletionProtection"):
                raise AwsError("InvalidRequestException", "the cluster has deletion protection")
            if self._records["node-groups"]:
                raise AwsError("ResourceInUseException", "Cluster has nodegroups attached", 409)
            self._kubernetes.stop()
            cluster, self._cluster = self._cluster, {}
            group = cluster["resourcesVpcConfig"]["clusterSecurityGroupId"]
            ec2_backends[ACCOUNT][self._region].delete_security_group(group_id=group)
            return cluster

    def _tags(self, arn: str, added: Json, removed: list[str]) -> Json:
        records = [self._cluster, *(record for kind in self._records.values() for record in kind.values())]
        record = next((record for record in records if arn in record.values()), None)
        if record is None:
            raise not_found(arn)
        record["tags"] = {key: value for key, value in (record["tags"] | added).items() if key not in removed}
        return {"tags": record["tags"]}

    def _collection(self, kind: str, method: str, path: list[str], body: Json) -> Json:
        collection, records = COLLECTIONS[kind], self._records[kind]
        match method, path:
            case "GET", []:
                return {collection.many: list(records.values() if collection.one == "association" else records)}
            case "POST", []:
                return {collection.one: self._add(collection, records, body)}
            case _, [key, *_] if key not in records:
                raise not_found(f"{collection.one} {key}")
            case _, [key, "access-policies", *policy]:
                policies = self._policies.setdefault(key, {})
                if method == "POST":
                    policies[body["policyArn"]] = {**body, "associatedAt": time.time(), "modifiedAt": time.time()}
                elif method == "DELETE":
                    policies.pop(policy[0], None)
                return {"associatedAccessPolicies": list(policies.values())}
            case "DELETE", [key]:
                self._release(key, records[key])
                return {collection.one: records.pop(key)}
            case "POST", [key, *_]:
                if collection.one == "addon" and "podIdentityAssociations" in body:
                    self._release(key, records[key])
                    body = self._with_associations(body)
                merge(records[key], body)
        return {collection.one: records[path[0]], **_update()}

    def _add(self, collection: Collection, records: dict[str, Json], body: Json) -> Json:
        cluster, identifier = self._cluster["name"], f"a-{uuid.uuid4().hex[:17]}"
        record = {**collection.defaults, "associationId": identifier, **body, "clusterName": cluster}
        record[f"{collection.one}Arn"] = self._arn(f"{collection.one.lower()}/{cluster}/{identifier}")
        unique = ("namespace", "serviceAccount") if collection.one == "association" else (collection.key,)
        if any(all(other[name] == record[name] for name in unique) for other in records.values()):
            raise AwsError("ResourceInUseException", f"that {collection.one} already exists", 409)
        if collection.one == "nodegroup":
            record = {"version": self._cluster["version"], **record, "resources": self._scaling_group(record)}
        elif collection.one == "addon":
            record = self._with_associations(record)
        elif collection.one == "association":
            record = {"externalId": identifier, "disableSessionTags": False, **record}
        records[record[collection.key]] = _stamped(record)
        return records[record[collection.key]]

    def _with_associations(self, addon: Json) -> Json:
        """Return the add-on with the ARNs of its Pod Identity associations, which are records of their own."""
        kind = "pod-identity-associations"
        made = [
            self._add(COLLECTIONS[kind], self._records[kind], {**wanted, "namespace": "kube-system"})
            for wanted in addon.get("podIdentityAssociations", [])
        ]
        return {**addon, "podIdentityAssociations": [association["associationArn"] for association in made]}

    def _scaling_group(self, group: Json) -> Json:
        """Create an Auto Scaling group with no instances, for the blueprint to tag."""
        name, scaling = f"eks-{group['nodegroupName']}-{uuid.uuid4()}", client("autoscaling", self._region)
        scaling.create_launch_configuration(LaunchConfigurationName=name, ImageId=AMI, InstanceType="m5.large")
        scaling.create_auto_scaling_group(
            AutoScalingGroupName=name,
            LaunchConfigurationName=name,
            MinSize=0,
            MaxSize=0,
            VPCZoneIdentifier=",".join(group["subnets"]),
        )
        return {"autoScalingGroups": [{"name": name}]}

    def _release(self, key: str, record: Json) -> None:
        """Delete what EKS made for a record."""
        self._policies.pop(key, None)
        for arn in record.get("podIdentityAssociations", []):
            self._records["pod-identity-associations"].pop(arn.rpartition("/")[2], None)
        for group in record.get("resources", {}).get("autoScalingGroups", []):
            for instance in ec2_backends[ACCOUNT][self._region].all_running_instances():
                if ("eks:nodegroup-name", key) in ((tag["key"], tag["value"]) for tag in instance.get_tags()):
                    instance.terminate()
            scaling = client("autoscaling", self._region)
            scaling.delete_auto_scaling_group(AutoScalingGroupName=group["name"], ForceDelete=True)
            scaling.delete_launch_configuration(LaunchConfigurationName=group["name"])
