"""How Iceberg fails."""

from sparkeks.base.findings import Cause

# fmt: off
CAUSES = (
    Cause("iceberg-sdk-missing", "Iceberg cannot load the AWS SDK modules that it needs for Glue and S3",
          "use the stack's image, which has them, or add iceberg-aws-bundle to your own image",
          ("Missing org.apache.iceberg.aws.", "NoClassDefFoundError: software/amazon/awssdk/services/glue",
           "ClassNotFoundException: software.amazon.awssdk.services.glue",
           "Cannot initialize FileIO implementation org.apache.iceberg.aws",
           "Cannot initialize Catalog implementation org.apache.iceberg.aws")),
    Cause("catalog-format", "the catalog `sparkeks` holds only Iceberg tables, and the job asked for another format",
          "leave `sparkeks.` out of the table's name, and remove spark.sql.defaultCatalog from the job",
          ("sparkeks: the catalog * holds Iceberg tables",)),
    Cause("catalog-view", "Iceberg cannot store views in Glue",
          "create the view in Spark's own catalog: leave the catalog out of its name, and remove "
          "spark.sql.defaultCatalog from the job",
          ("Creating a view is not supported by catalog", "Replacing a view is not supported by catalog")),
    Cause("not-iceberg", "the job names a table of another format through an Iceberg catalog",
          "leave the catalog out of the table's name, and remove spark.sql.defaultCatalog from the job",
          ("Input Glue table is not an iceberg table",)),
    Cause("iceberg-as-hive", "the job reads an Iceberg table through a Hive catalog",
          "remove the Hive settings from the job, or name the table sparkeks.DATABASE.TABLE",
          ("StorageDescriptor#InputFormat cannot be null",)),
    Cause("iceberg-conflict", "another job changed the same part of the Iceberg table first",
          "run the job again, or let jobs that run at the same time write to different partitions",
          ("iceberg.exceptions.ValidationException: Found conflicting", "iceberg.exceptions.CommitFailedException",
           "iceberg.exceptions.ValidationException: Missing required files to delete",
           "iceberg.exceptions.ValidationException: Cannot commit, found new")),
)
# fmt: on
