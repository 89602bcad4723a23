"""A file in `nodepools/`: one pool of nodes, under either autoscaler."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sparkeks.model.fields import Lower, Memory, Model, Text, Whole, invalid, matching
from sparkeks.model.mime import checked_user_data

NodeClass = Literal["driver", "memory", "compute", "gpu", "mig", "shared-gpu"]
Capacity = Literal["spot", "on-demand", "reserved"]

LABEL_NAME = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
LabelKey = Annotated[
    str,
    matching(
        rf"([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?{LABEL_NAME}", "a Kubernetes label key", "write it like example.com/tier"
    ),
]
LabelValue = Annotated[
    Text,
    matching(f"({LABEL_NAME})?", "a Kubernetes label value", "use up to 63 letters, digits, `-`, `_` and `.`"),
]
AmiId = Annotated[str, matching(r"ami-[0-9a-f]{8,17}", "an AMI ID", "write it like ami-0123456789abcdef0")]
UserData = Annotated[str, AfterValidator(checked_user_data)]

# Slices of each profile on one GPU. Source: NVIDIA/mig-parted, config-default.yaml, 2026-08-21.
_80_GB = {"1g.10gb": 7, "1g.20gb": 4, "2g.20gb": 3, "3g.40gb": 2, "4g.40gb": 1, "7g.80gb": 1}
_H200 = {"1g.18gb": 7, "1g.35gb": 4, "2g.35gb": 3, "3g.71gb": 2, "4g.71gb": 1, "7g.141gb": 1}
MIG_PROFILES = {
    "g7e": {"1g.24gb": 4, "2g.48gb": 2, "4g.96gb": 1},
    "p4d": {"1g.5gb": 7, "1g.10gb": 4, "2g.10gb": 3, "3g.20gb": 2, "4g.20gb": 1, "7g.40gb": 1},
    "p4de": _80_GB,
    "p5": _80_GB,
    "p5e": _H200,
    "p5en": _H200,
    "p6-b200": {"1g.23gb": 7, "1g.45gb": 4, "2g.45gb": 3, "3g.90gb": 2, "4g.90gb": 1, "7g.180gb": 1},
    "p6-b300": {"1g.34gb": 7, "1g.67gb": 4, "2g.67gb": 3, "3g.135gb": 2, "4g.135gb": 1, "7g.269gb": 1},
}


class Taint(Model):
    key: LabelKey
    """The taint's key."""
    value: LabelValue = ""
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"
    """What happens to pods that do not tolerate it."""


class Limits(Model):
    cpu: Whole = Field(1000, gt=0)
    """The maximum total vCPUs of the pool's nodes."""
    memory: Memory | None = None
    """The maximum total memory, such as `4Ti`."""
    gpus: Whole | None = Field(None, gt=0)
    """The maximum number of GPUs. In a MIG or time-sliced pool, this counts slices."""


def _moment(value: Any) -> Any:
    """EC2 gives times in UTC."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).replace(" UTC", "Z"))
    except ValueError:
        raise invalid(f"`{value}` is not a time", "write it like 2027-01-05T11:30Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, BeforeValidator(_moment)]


class ReservationSpec(Model):
    id: Annotated[str, matching(r"cr-[0-9a-z]+", "a capacity reservation ID", "write it like cr-0123456789abcdef0")]
    """The ID of an On-Demand Capacity Reservation or a Capacity Block. An entry can also be just this ID."""
    instance_type: Lower | None = None
    """The reserved instance type. `pulumi up` looks up this key and those below. Set them for offline commands."""
    zone: Lower | None = None
    """The reservation's zone. A new VPC includes this zone."""
    count: Annotated[Whole, Field(gt=0)] | None = None
    """The number of reserved instances."""
    type: Literal["default", "capacity-block"] = "default"
    """EC2 terminates a Capacity Block's instances when it ends. Other reserved instances keep running as On-Demand."""
    starts: Moment | None = None
    """When the reservation starts."""
    ends: Moment | None = None
    """When the reservation ends."""

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, value: Any) -> Any:
        return {"id": value} if isinstance(value, str) else value


class PoolSpec(Model):
    """One pool of nodes. The file's name is the pool's name."""

    node_class: NodeClass = Field(alias="class")
    """The node class that jobs select. If several pools have the same class, `weight` decides between them."""
    families: tuple[Lower, ...] = Field(min_length=1)
    """EC2 families, such as `r7gd`."""
    sizes: tuple[Lower, ...] = ()
    """EC2 sizes, such as `4xlarge`. Empty means every size except bare metal."""
    group_sizes: tuple[Lower, ...] = ()
    """The sizes that get managed node groups under Cluster Autoscaler. Keep the list short. Empty means `sizes`."""
    weight: Whole = Field(1, ge=1, le=100)
    """Within a class, the pool with the highest weight is tried first."""
    capacity: tuple[Capacity, ...] = Field(("on-demand",), min_length=1)
    """Karpenter tries `reservations`, then Spot, then On-Demand. With only `reserved`, it does not fall back.
    Cluster Autoscaler's node groups use the first entry."""
    storage: Literal["nvme", "ebs"] = "nvme"
    """Where shuffle data and images are stored: on the instance's NVMe disks as RAID0, or on its root volume."""
    disk_gib: Whole = Field(50, ge=20, le=16384)
    """The size of the root volume."""
    limits: Limits = Limits()
    """The maximum total size of the pool's nodes."""
    warm: Whole = Field(0, ge=0, le=100)
    """The number of nodes to keep running with the Spark image pulled, even when idle, in addition to `limits`."""
    warm_type: Lower | None = None
    """The instance type of warm nodes, such as `r7gd.4xlarge`. The default is the pool's cheapest type."""
    labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    """Additional node labels."""
    taints: tuple[Taint, ...] = ()
    """Additional taints. GPU and MIG pools always have `nvidia.com/gpu`."""
    mig: str | None = None
    """The MIG profile, such as `1g.24gb`, into which a pool of class `mig` partitions its GPUs."""
    time_slices: Annotated[Whole, Field(ge=2, le=48)] | None = None
    """How many executors [share each GPU](gpu.md#time-slices). The pool's class is then `shared-gpu`."""
    reservations: tuple[ReservationSpec, ...] = Field((), max_length=30)
    """[Reserved capacity](gpu.md#reservations), which Karpenter uses first."""
    enabled: bool = True
    """Whether the pool is enabled by default. A stack's `pools` setting overrides this."""
    user_data: UserData | None = None
    """A shell script, a `#cloud-config`, a nodeadm `NodeConfig` or a MIME archive of these. It is placed before the
    user data that sparkeks adds."""
    ami: AmiId | None = None
    """Your own AMI, based on the EKS AL2023 AMI, to use instead of `cluster.amiRelease`."""


def overridden(written: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a pool file's data with a stack's changes: mappings merge, null removes a key, and all else replaces."""
    merged = dict(written)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, Mapping):
            merged[key] = overridden(old if isinstance(old := merged.get(key), Mapping) else {}, value)
        else:
            merged[key] = value
    return merged
