"""Stands in for the EBS CSI driver: each claim gets a volume in EC2, and a folder that holds its data."""

import math
import shutil

from sparkeks.base import names
from sparkeks.base.sizes import GIB, parse_quantity
from sparkeks.sandbox.cloud.api import Json
from sparkeks.sandbox.cluster.kube import Cluster

DRIVER = "ebs.csi.aws.com"
VOLUMES = "/api/v1/persistentvolumes"
VOLUME_ID = "sandbox.sparkeks/volume-id"


def reconcile(cluster: Cluster) -> None:
    claims, volumes = cluster.items("/api/v1/persistentvolumeclaims"), cluster.items(VOLUMES)
    if not (claims or volumes) or "aws-ebs-csi-driver" not in cluster.eks("list_addons")["addons"]:
        return
    served = {volume["spec"].get("claimRef", {}).get("uid") for volume in volumes}
    for claim in claims:
        notes = claim["metadata"].get("annotations", {})
        node = notes.get("volume.kubernetes.io/selected-node")
        ours = notes.get("volume.kubernetes.io/storage-provisioner") == DRIVER
        if ours and node and claim["metadata"]["uid"] not in served:
            _provision(cluster, claim, cluster.request("GET", f"/api/v1/nodes/{node}"))
    for volume in volumes:
        volume_id = volume["metadata"].get("annotations", {}).get(VOLUME_ID)
        released = volume["status"].get("phase") == "Released"
        if volume_id and released and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            cluster.request("DELETE", f"{VOLUMES}/{volume['metadata']['name']}")
            cluster.aws("ec2").delete_volume(VolumeId=volume_id)
            shutil.rmtree(volume["spec"]["local"]["path"])


def _provision(cluster: Cluster, claim: Json, node: Json) -> None:
    spec, name = claim["spec"], f"pvc-{claim['metadata']['uid']}"
    zone, size = node["metadata"]["labels"][names.ZONE_LABEL], spec["resources"]["requests"]["storage"]
    storage_class = cluster.request("GET", f"/apis/storage.k8s.io/v1/storageclasses/{spec['storageClassName']}")
    tags = {f"kubernetes.io/cluster/{cluster.name}": "owned", f"{DRIVER}/cluster": "true", "CSIVolumeName": name}
    volume_id = cluster.aws("ec2").create_volume(
        AvailabilityZone=zone,
        Size=math.ceil(parse_quantity(size) / GIB),
        TagSpecifications=[{"ResourceType": "volume", "Tags": [{"Key": key, "Value": tags[key]} for key in tags]}],
    )["VolumeId"]
    # Owned by root, as a new disk is: a pod can write to it only with an fsGroup.
    folder = cluster.instance.cluster.folder / "volumes" / name
    folder.mkdir(parents=True, exist_ok=True)
    in_zone = {"matchExpressions": [{"key": names.ZONE_LABEL, "operator": "In", "values": [zone]}]}
    volume = {
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER, VOLUME_ID: volume_id}},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": size},
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
            "claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        },
    }
    cluster.request("POST", VOLUMES, volume)
