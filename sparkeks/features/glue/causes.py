"""How Glue and the metastore fail."""

from sparkeks.base.findings import Cause

# fmt: off
CAUSES = (
    Cause("glue-denied", "the team's IAM role lacks permission for this Glue database",
          "use the team's own database, or ask an admin to add this one to the team's `ownDatabases` in the stack "
          "file, or if it exists already to its `databases`, with `access: write` to change its tables",
          ("not authorized to perform: glue:", "Cannot access*Glue*insufficient permission")),
    Cause("lake-formation", "Lake Formation manages this database, and has not granted the team's IAM role access",
          "grant the permissions in Lake Formation; the stack output teamRoleArns has the role's ARN",
          ("Insufficient Lake Formation permission",)),
    Cause("glue-throttled", "Glue is throttling the job's requests",
          "commit less often, run fewer jobs at the same time, or ask AWS to raise the account's Glue API rate",
          ("Rate exceeded*Service: Glue", "Rate exceeded*Service: AWSGlue")),
    Cause("glue-not-found", "Glue has no database or table of that name in this account and region",
          "correct the name; jobs cannot create databases, so use the team's own (${sparkeks.database}), or "
          "ask an admin to add one to the team's `ownDatabases` in the stack file",
          ("model.EntityNotFoundException: ", "An error occurred (EntityNotFoundException)", "Cannot find Glue"),
          harmless_as_warning=True),
    Cause("glue-no-location", "Spark has no location for a new table, most often because its Glue database has none",
          "create the table in the team's database, set a location on the Glue database, or give the table a LOCATION",
          ("Can not create a Path from an empty string*\tat *makeQualified",
           "Can not create a Path from an empty string*\tat *defaultTablePath",
           "Cannot derive default warehouse location")),
    Cause("glue-limit", "the table has reached a Glue quota, most often the number of table versions",
          "delete old versions with `aws glue batch-delete-table-version`, and remove glue.skip-archive=false from "
          "the catalog's settings", ("ResourceNumberLimitExceededException", "Number of TABLE_VERSION resources")),
    Cause("table-format", "the statement needs an Iceberg or a Delta table, and this table is neither",
          "create the table with `USING iceberg` or `USING delta`, or name that format in the DataFrame writer; "
          "a table that names no format is Parquet or Hive text",
          ("because it is neither an Iceberg nor a Delta table", "sparkeks: * is an Iceberg table, and this statement",
           "does not support REPLACE TABLE", "Cannot write into v1 table", "does not support time travel",
           "Unsupported partition transform", "does not support partition transform", "is not org.apache.iceberg.spark",
           "MERGE INTO TABLE is not supported temporarily", "UPDATE TABLE is not supported temporarily")),
    Cause("hive-metastore", "the job could not connect to a Hive metastore",
          "for your own metastore, check spark.hadoop.hive.metastore.uris; to use Glue, run the job on the stack's "
          "image, and remove the settings that name another metastore or another version of Hive",
          ("ClassNotFoundException*AWSGlueDataCatalogHiveClientFactory",
           "AWSGlueDataCatalogHiveClientFactory not found", "Could not connect to meta store",
           "Failed to connect to Hive Metastore")),
    Cause("hive-metastore", "the job could not connect to a Hive metastore",
          "read the exceptions below this one; to use Glue, remove the settings that name another metastore",
          ("Unable to instantiate org.apache.hadoop.hive.ql.metadata.SessionHiveMetaStoreClient",), symptom=True,
          harmless_as_warning=True),
)
# fmt: on
