"""Apache DataFusion Comet, which runs SQL and DataFrames in native code on ordinary CPUs."""

from sparkeks.features.comet import causes, settings
from sparkeks.features.feature import Engine, Feature

FEATURE = Feature(
    name="Comet",
    jars=settings.jars,
    used_by=settings.is_ours_to_set_up,
    engine=Engine(
        settings.NAME, settings.PLUGIN, ("org.apache.comet.", "org.apache.spark.sql.comet."), settings.obstacle
    ),
    complete=settings.complete,
    complete_sized=settings.complete_sized,
    complete_local=settings.complete_local,
    overhead_mib=settings.overhead_mib,
    off_heap_mib=settings.off_heap_mib,
    prefix="spark.comet.",
    causes=causes.CAUSES,
)
