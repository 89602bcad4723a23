"""Apache Iceberg, with its tables in Glue."""

from sparkeks.features.feature import Feature
from sparkeks.features.iceberg import causes, settings

FEATURE = Feature(
    name="Iceberg",
    jars=lambda runtime: [settings.CONNECTOR.jar(runtime)],
    used_by=settings.CONNECTOR.in_image,
    connector=settings.CONNECTOR,
    complete=settings.complete,
    complete_local=settings.complete_local,
    causes=causes.CAUSES,
)
