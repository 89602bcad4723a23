"""Formats CPU, memory and counts for messages."""

from sparkeks.base.sizes import Resources


def cpu(millicores: int) -> str:
    return f"{millicores / 1000:.3f}".rstrip("0").rstrip(".")


def memory(mib: int) -> str:
    return f"{mib // 1024} GiB" if mib and not mib % 1024 else f"{mib} MiB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amounts(resources: Resources) -> str:
    listed = [f"{cpu(resources.cpu_millicores)} CPU", memory(resources.memory_mib)]
    if resources.gpus:
        listed.append(counted(resources.gpus, "GPU"))
    if resources.disk_mib:
        listed.append(f"{resources.disk_mib / 1024:.0f} GiB of disk")
    return ", ".join(listed)
