"""NVIDIA's RAPIDS Accelerator, which runs SQL and DataFrames on GPUs."""

from sparkeks.features.feature import Engine, Feature
from sparkeks.features.rapids import causes, settings, versions
from sparkeks.spec import readers

FEATURE = Feature(
    name="RAPIDS",
    jars=lambda runtime: [versions.jar(runtime)] if runtime.has_gpu_image else [],
    used_by=settings.is_loaded,
    image="gpu",
    engine=Engine("rapids", settings.PLUGIN, ("com.nvidia.spark.",), on_gpus=True, migration=settings.MIGRATION),
    complete=settings.complete,
    complete_sized=settings.size_pools,
    overhead_mib=settings.overhead_mib,
    prefix="spark.rapids.",
    readers={
        settings.PINNED: readers.size_in_bytes,
        settings.SPILL: lambda text: text if text == "-1" else readers.size_in_bytes(text),
    },
    causes=causes.CAUSES,
)
