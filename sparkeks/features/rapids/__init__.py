"""NVIDIA's RAPIDS Accelerator, which runs SQL and DataFrames on GPUs."""

from sparkeks.features.feature import Engine, Feature
from sparkeks.features.rapids import causes, settings, usage, versions
from sparkeks.spec import readers

FEATURE = Feature(
    name="RAPIDS",
    jars=lambda runtime: [versions.jar(runtime)] if runtime.has_gpu_image else [],
    used_by=settings.is_loaded,
    image="gpu",
    engine=Engine(
        name="rapids",
        plugin=settings.PLUGIN,
        packages=("com.nvidia.spark.",),
        on_gpus=True,
        migration=settings.MIGRATION,
        operator_prefix="Gpu",
        plumbing=("BringBackToHost", "CoalesceBatches", "CustomShuffleReader", "HostColumnarToGpu", "ShuffleCoalesce"),
        least_task_ms=4 * 3_600_000,
        least_heavy_share=0.4,
        gpu_usage=usage.Usage,
    ),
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
