"""Apache DataFusion Comet, which runs SQL and DataFrames in native code on ordinary CPUs."""

import re

from sparkeks.features.comet import causes, settings
from sparkeks.features.feature import Engine, Feature

_REASONS = re.compile(r"^== Extended Information \(Comet\) ==\n((?:.+\n?)*)", re.MULTILINE)

FEATURE = Feature(
    name="Comet",
    jars=settings.jars,
    used_by=settings.is_ours_to_set_up,
    engine=Engine(
        name=settings.NAME,
        plugin=settings.PLUGIN,
        packages=("org.apache.comet.", "org.apache.spark.sql.comet."),
        obstacle=settings.obstacle,
        operator_prefix="Comet",
        plumbing=("NativeColumnarToRow", "SparkColumnarToColumnar", "SparkRowToColumnar"),
        fallback_reasons=lambda description: found[1].splitlines() if (found := _REASONS.search(description)) else [],
        least_task_ms=10 * 60_000,
    ),
    complete=settings.complete,
    complete_sized=settings.complete_sized,
    complete_local=settings.complete_local,
    overhead_mib=settings.overhead_mib,
    off_heap_mib=settings.off_heap_mib,
    prefix="spark.comet.",
    causes=causes.CAUSES,
)
