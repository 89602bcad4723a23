"""NVIDIA's RAPIDS Accelerator, which runs SQL and DataFrames on GPUs."""

from sparkeks.base.findings import Rule
from sparkeks.features.feature import Engine, Feature
from sparkeks.features.rapids import causes, checks, settings, versions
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
    checks=(checks.plugin, checks.version, checks.table_formats),
    sized_checks=(checks.gpus, checks.executors),
    rules=(
        Rule(
            "rapids", "The plugin is misspelt or not loaded, or refuses the job's GPU count, time zones or Kryo setup"
        ),
        Rule("rapids-image", "The image lacks the plugin's jar, or the job adds a second one"),
        Rule("rapids-version", "The plugin does not run on this patch release of Spark, or is not known to"),
        Rule("pinned-pool", "The memory overhead is too small for the plugin's host memory"),
    ),
    causes=causes.CAUSES,
)
