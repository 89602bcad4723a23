"""As `trial`, for a pool with a capacity reservation and a pool of time slices."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from sparkeks.model.pools import PoolSpec
from sparkeks.sandbox.cloud.api import RESERVATION_TAG
from tests.e2e.karpenter import trial
from tests.jobs.support import flagged
from tests.projects import deployed_platform

UNSIZED = {"executor": {"cores": None, "memory": None}}


def main(built):
    ec2, zone = trial.cluster.aws("ec2"), trial.zones[1]
    # Not the pool's cheapest type, nor in its first zone.
    reserved = {"InstanceType": "g5.2xlarge", "AvailabilityZone": zone, "InstanceCount": 2}
    id_ = ec2.create_capacity_reservation(InstancePlatform="Linux/UNIX", **reserved)["CapacityReservation"][
        "CapacityReservationId"
    ]
    whole = trial.stack.pool_specs["gpu"].model_dump(by_alias=True)
    reservation = {"id": id_, "instanceType": "g5.2xlarge", "zone": zone, "count": 2}
    pools = {
        "gpu": PoolSpec.model_validate(whole | {"reservations": [reservation]}),
        "shared": PoolSpec.model_validate(whole | {"timeSlices": 4, "limits": {"cpu": 512, "gpus": 64}}),
    }
    stack = replace(trial.stack, pool_specs={**trial.stack.pool_specs, **pools})
    platform = deployed_platform(stack, trial.offerings())

    def compare(executors, **flags):
        return trial.compare(flagged(platform, UNSIZED, executors=executors, **flags))

    with trial.karpenter_for(stack, built):
        seen = {"reserved": compare(3, gpu=True, engine="spark")}
        tagged = [{"Name": f"tag:{RESERVATION_TAG}", "Values": [id_]}]
        seen["from_reservation"] = [
            instance["Placement"]["AvailabilityZone"]
            for group in ec2.describe_instances(Filters=tagged)["Reservations"]
            for instance in group["Instances"]
        ]
        seen["slices"] = [compare(count, shared_gpu=True) for count in (1, 4, 6, 8)]
        Path("seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
