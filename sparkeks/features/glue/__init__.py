"""The AWS Glue Data Catalog as the metastore of Spark's own catalog. Its classes are in `image/java/spark/glue/`."""

from sparkeks.base.findings import Rule
from sparkeks.features.feature import Feature
from sparkeks.features.glue import causes, checks, local, settings

FEATURE = Feature(
    name="Glue",
    # S3A brings the AWS SDK, and Spark brings Hive.
    jars=lambda runtime: [],
    used_by=settings.is_available,
    complete=settings.complete,
    complete_local=local.complete,
    checks=(checks.glue_access, checks.hive_client),
    rules=(
        Rule("glue-access", "The team's role has no access to the Glue database that a catalog uses"),
        Rule("catalog", "The job does not get Glue as its metastore"),
    ),
    causes=causes.CAUSES,
)
