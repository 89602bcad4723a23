"""The default storage class, and the tags by which the teardown tells scratch volumes from data."""

from typing import Any

# This tag, with the value `Scope.owner`, marks what destroy deletes: our volumes and, on a shared cluster, our nodes.
SCRATCH_TAG = "sparkeks/scratch-of"
# Users put this on a volume that must outlive the cluster.
KEEP_TAG = "sparkeks/keep"


def storage_class(owner: str, kms_key: str | None) -> dict[str, Any]:
    parameters = {"type": "gp3", "encrypted": "true", "tagSpecification_1": f"{SCRATCH_TAG}={owner}"}
    return {
        "provisioner": "ebs.csi.aws.com",
        "parameters": parameters | ({"kmsKeyId": kms_key} if kms_key else {}),
        # A volume belongs to one zone, so the pod's node must be known first.
        "volume_binding_mode": "WaitForFirstConsumer",
        "reclaim_policy": "Delete",
        "allow_volume_expansion": True,
    }
