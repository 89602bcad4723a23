"""EC2 instance types: their sizes, their prices, and what Kubernetes can allocate on them."""

import functools
import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from sparkeks.base.findings import Finding, InputError
from sparkeks.base.rules import rule
from sparkeks.base.sizes import GIB, MIB, Resources, visible_memory_mib

FILE_NAME = "catalogue.json"
SHIPPED = Path(__file__).with_name(FILE_NAME)
FORMAT = 1
HOURS_PER_MONTH = 730
# The region of the shipped prices.
DEFAULT_PRICES_REGION = "us-east-1"

# The kubelet reserves this share of each band of millicores.
_CPU_RESERVED = ((0, 1000, 0.06), (1000, 2000, 0.01), (2000, 4000, 0.005), (4000, math.inf, 0.0025))


@dataclass(frozen=True)
class InstanceType:
    name: str
    arch: str  # amd64 or arm64
    cpu_maker: str
    vcpu: int
    memory_mib: int
    nvme_gb: int
    eni_pods: int
    gpus: int  # whole NVIDIA GPUs
    gpu_name: str
    gpu_memory_mib: int  # of each GPU
    other_accelerator: bool  # a fraction of a GPU, or a device that the NVIDIA plugin does not serve
    usd_per_hour: float | None  # on demand
    spot_usd_per_hour: float | None = None  # the mean over the zones on the day that it was fetched

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def size(self) -> str:
        return self.name.partition(".")[2]

    @property
    def category(self) -> str:
        return re.split(r"[\d-]", self.family)[0]

    @property
    def generation(self) -> str:
        match = re.match(r"[a-z]+(?:-\d+tb)?(\d+)", self.family)  # u-3tb1 is of the first
        return match[1] if match else ""

    def allocatable(self, disk_bytes: int) -> Resources:
        """Return Karpenter's estimate for AL2023, before DaemonSets, if the kubelet's disk has that size."""
        millicores = self.vcpu * 1000
        reserved = sum(int(max(0, min(millicores, high) - low) * share) for low, high, share in _CPU_RESERVED)
        memory = visible_memory_mib(self.memory_mib, self.arch)
        return Resources(
            cpu_millicores=millicores - reserved,
            memory_mib=memory - (11 * self.eni_pods + 255) - 100,
            gpus=self.gpus,
            disk_mib=(disk_bytes - math.ceil(disk_bytes / 10) - GIB) // MIB,
            pods=self.eni_pods,
        )


@dataclass(frozen=True)
class RegionPrices:
    """What `sparkeks catalogue` fetched for one region, in US dollars."""

    date: str
    on_demand: Mapping[str, float]  # an hour, by instance type
    spot: Mapping[str, float] = field(default_factory=dict)
    services: Mapping[str, float] = field(default_factory=dict)  # by the keys of `prices.SERVICES`


@dataclass(frozen=True)
class Catalogue:
    types: Mapping[str, InstanceType]
    sizes_source: str
    prices_source: str
    prices_date: str
    regions: Mapping[str, RegionPrices] = field(default_factory=dict)
    prices_region: str = DEFAULT_PRICES_REGION  # of the prices in `types`

    def for_region(self, region: str | None) -> "Catalogue":
        """Return the catalogue with that region's prices, if it has them."""
        if not (region and (prices := self.regions.get(region))):
            return self
        types = {
            name: replace(each, usd_per_hour=prices.on_demand.get(name), spot_usd_per_hour=prices.spot.get(name))
            for name, each in self.types.items()
        }
        return replace(self, types=types, prices_date=prices.date, prices_region=region)

    @functools.cached_property
    def families(self) -> Mapping[str, list[InstanceType]]:
        """The types of each family, smallest first."""
        families: dict[str, list[InstanceType]] = {}
        for instance in sorted(self.types.values(), key=lambda i: (i.family, i.vcpu, i.name)):
            families.setdefault(instance.family, []).append(instance)
        return families

    def to_json(self) -> str:
        """Return JSON with one row on each line, so that a refresh gives a readable diff."""
        columns = [column.name for column in fields(InstanceType) if column.name != "spot_usd_per_hour"]
        head = {
            "format": FORMAT,
            "sizes_source": self.sizes_source,
            "prices_source": self.prices_source,
            "prices_date": self.prices_date,
            "columns": columns,
        }
        lines = "".join(f"{json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items())
        if regions := {region: asdict(prices) for region, prices in self.regions.items()}:
            lines += f'"regions": {json.dumps(regions, indent=0, sort_keys=True)},\n'
        listed = ([getattr(i, column) for column in columns] for family in self.families.values() for i in family)
        rows = ",\n".join(json.dumps(row, separators=(",", ":")) for row in listed)
        return f'{{\n{lines}"rows": [\n{rows}\n]}}\n'


@rule("catalogue", "The project's instance catalogue is damaged")
def load_catalogue(project: Path | None = None) -> Catalogue:
    """Return the project's own catalogue if it has one, and otherwise the shipped one."""
    path = project / FILE_NAME if project and (project / FILE_NAME).exists() else SHIPPED
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"))
        if data["format"] != FORMAT:
            raise ValueError(f"it has format {data['format']}")
        rows = (InstanceType(**dict(zip(data["columns"], row, strict=True))) for row in data["rows"])
        regions = {region: RegionPrices(**prices) for region, prices in data.get("regions", {}).items()}
        sources = data["sizes_source"], data["prices_source"], data["prices_date"]
        return Catalogue({i.name: i for i in rows}, *sources, regions)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        fix = "delete it to use the shipped one, or run `sparkeks catalogue`"
        finding = Finding(FILE_NAME, None, "error", "catalogue", f"not an instance catalogue: {error}", fix)
        raise InputError([finding]) from None


def from_ec2(descriptions: Iterable[Mapping[str, Any]], prices: Mapping[str, float]) -> dict[str, InstanceType]:
    """Read instance types from the items of EC2's DescribeInstanceTypes, less those that cannot run Linux."""
    types = {}
    for item in descriptions:
        processor, network = item["ProcessorInfo"], item["NetworkInfo"]
        if not {"x86_64", "arm64"} & set(processor["SupportedArchitectures"]):
            continue
        gpu: Mapping[str, Any] = next(iter(item.get("GpuInfo", {}).get("Gpus", [])), {})
        gpus = gpu.get("Count", 0) if gpu.get("Manufacturer") == "NVIDIA" else 0
        storage = item.get("InstanceStorageInfo", {})
        card = network["NetworkCards"][network.get("DefaultNetworkCardIndex", 0)]
        types[item["InstanceType"]] = InstanceType(
            name=item["InstanceType"],
            arch="arm64" if "arm64" in processor["SupportedArchitectures"] else "amd64",
            cpu_maker=processor.get("Manufacturer", "").lower(),
            vcpu=item["VCpuInfo"]["DefaultVCpus"],
            memory_mib=item["MemoryInfo"]["SizeInMiB"],
            nvme_gb=storage["TotalSizeInGB"] if storage.get("NvmeSupport", "unsupported") != "unsupported" else 0,
            eni_pods=card["MaximumNetworkInterfaces"] * (network["Ipv4AddressesPerInterface"] - 1) + 2,
            gpus=gpus,
            gpu_name=gpu.get("Name", "").lower().replace(" ", "-"),
            gpu_memory_mib=gpu.get("MemoryInfo", {}).get("SizeInMiB", 0),
            other_accelerator=bool(gpu and not gpus)
            or any(key.endswith("AcceleratorInfo") or key in ("NeuronInfo", "FpgaInfo") for key in item),
            usd_per_hour=prices.get(item["InstanceType"]),
        )
    return types
