"""What a job asks of its GPUs: their memory, their model, and how many tasks run on each."""

import re

from sparkeks.model.catalogue import InstanceType
from sparkeks.model.platform import Pool
from sparkeks.spec.view import TASKS_PER_GPU_ANNOTATION, JobView


def memory_gb(text: str) -> float | None:
    """Return 40 for `40g`, `40GB`, `40Gi` or `40`, which is how GPUs are sold, or None if the text is not a size."""
    if not (size := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(?:([gm])i?b?)?", text.strip().lower())):
        return None
    return float(size[1]) / (1024 if size[2] == "m" else 1) or None


def models(text: str) -> list[str]:
    """Return the GPU models as the catalogue spells them, such as `l40s` for `NVIDIA L40S`."""
    names = (re.sub(r"^(nvidia|tesla)[ -]", "", name.strip().lower()) for name in text.split(","))
    return [name.replace(" ", "-") for name in names if name]


def gb_of(pool: Pool, instance: InstanceType) -> float:
    """Return the memory behind one `nvidia.com/gpu`. EC2 lists some GPUs in decimal: 24 GB as 22,888 MiB."""
    if pool.mig:
        return float(pool.mig.partition(".")[2].removesuffix("gb"))
    decimal = instance.gpu_memory_mib * 2**20 / 10**9
    whole = round(decimal) if abs(decimal - round(decimal)) < 0.01 else round(instance.gpu_memory_mib / 1024)
    return whole / (pool.time_slices or 1)


def tasks_per_gpu(job: JobView) -> int | None:
    """Return the number in the job's annotation, or None if it has no valid one."""
    text = job.annotation(TASKS_PER_GPU_ANNOTATION)
    return (int(text) or None) if re.fullmatch(r"[0-9]{1,4}", text) else None
