"""The AWS Glue Data Catalog as the metastore of Spark's own catalog. Its classes are in `image/java/spark/glue/`."""

from sparkeks.features.feature import Feature
from sparkeks.features.glue import causes, local, settings

FEATURE = Feature(
    name="Glue",
    # S3A brings the AWS SDK, and Spark brings Hive.
    jars=lambda runtime: [],
    used_by=settings.is_available,
    complete=settings.complete,
    complete_local=local.complete,
    causes=causes.CAUSES,
)
