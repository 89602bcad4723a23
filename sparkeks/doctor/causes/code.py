"""Mistakes in the job's own code, queries and data."""

from sparkeks.base.findings import Cause

# fmt: off
CAUSES = (
    Cause("column-missing", "the query refers to a column that does not exist",
          "correct the column's name, or check the input's schema with printSchema(); in SQL, put text in single "
          "quotes, and a name that has a dot or a space in backticks",
          ("[UNRESOLVED_COLUMN", "[UNRESOLVED_FIELD", "[FIELD_NOT_FOUND]", "[COLUMN_NOT_FOUND]", "[MISSING_COLUMN]",
           "[UNRESOLVED_USING_COLUMN_FOR_JOIN]", "cannot resolve*given input columns", "Cannot resolve column name",
           "AnalysisException: Column * does not exist", "No such struct field")),
    Cause("table-missing", "the query refers to a table, view or database that does not exist",
          "correct the name, and write it as DATABASE.TABLE if it is not in the team's database; "
          "without `catalog: {glue: true}` in the stack, a table lasts only as long as the job that created it",
          ("[TABLE_OR_VIEW_NOT_FOUND]", "[SCHEMA_NOT_FOUND]", "Table or view not found", "NoSuchTableException",
           "NoSuchDatabaseException", "NoSuchNamespaceException", "AnalysisException: Database * not found",
           "[CATALOG_NOT_FOUND]", "[REQUIRES_SINGLE_PART_NAMESPACE]"), harmless_as_warning=True),
    Cause("sql-syntax", "the SQL statement has a syntax error",
          "correct the statement at the position that the message gives",
          ("[PARSE_SYNTAX_ERROR]", "ParseException*mismatched input", "mismatched input*expecting",
           "extraneous input*expecting", "no viable alternative at input")),
    Cause("output-exists", "the path or table that the job writes already exists",
          'choose a save mode, such as .mode("overwrite") or .mode("append"), or write to a new path',
          ("[PATH_ALREADY_EXISTS]", "[TABLE_OR_VIEW_ALREADY_EXISTS]", "[LOCATION_ALREADY_EXISTS]",
           "AnalysisException: path * already exists", "Output directory * already exists")),
    Cause("invalid-value", "a value cannot be converted or computed, which is an error in ANSI mode",
          "clean the data, or use try_cast, try_divide or another try_ function to get NULL instead; Spark 4 turns "
          "ANSI mode on by default, and --conf spark.sql.ansi.enabled=false restores the behaviour of Spark 3",
          ("[CAST_INVALID_INPUT]", "[CAST_OVERFLOW]", "[DIVIDE_BY_ZERO]", "[ARITHMETIC_OVERFLOW]",
           "[BINARY_ARITHMETIC_OVERFLOW]", "[CANNOT_PARSE_TIMESTAMP]", "[INVALID_ARRAY_INDEX", "[REMAINDER_BY_ZERO]",
           "[NUMERIC_VALUE_OUT_OF_RANGE")),
    Cause("legacy-dates", "the job has dates or date patterns that Spark 2 handled differently",
          "set the option that the message names, to LEGACY for Spark 2's behaviour or to CORRECTED for the current",
          ("INCONSISTENT_BEHAVIOR_CROSS_VERSION", "You may get a different result due to the upgrading")),
    Cause("schema-mismatch", "a column has another type in the data than in the schema that the job reads or writes",
          "read files with different types separately and cast the column, or correct the schema or the table",
          ("Parquet column cannot be converted", "PARQUET_COLUMN_DATA_TYPE_MISMATCH", "[CANNOT_MERGE_SCHEMAS]",
           "SchemaColumnConvertNotSupportedException", "UnsupportedOperationException*parquet.column.values.dictionary",
           "Failed merging schema", "Failed to merge incompatible data types", "Failed to merge fields",
           "[INCOMPATIBLE_DATA_FOR_TABLE", "Cannot write incompatible data to table", "A schema mismatch detected",
           "is not a valid external type for schema", "Illegal Parquet type")),
    Cause("input-empty", "Spark found no data files from which to infer a schema",
          "check that the path holds files of that format; if it may be empty, give the reader a schema",
          ("[UNABLE_TO_INFER_SCHEMA]", "Unable to infer schema for")),
    Cause("input-changed", "a file was deleted or replaced while the job was reading it",
          "do not overwrite a path that the same job or another one is reading; write to a new path instead",
          ("FAILED_READ_FILE.FILE_NOT_EXIST", "It is possible the underlying files have been updated",
           "RemoteFileChangedException")),
    Cause("input-corrupt", "an input file is damaged, or is not in the format that the job reads",
          "remove or rewrite the file; --conf spark.sql.files.ignoreCorruptFiles=true skips unreadable files, "
          "and the reader's option mode=PERMISSIVE keeps malformed records",
          ("is not a Parquet file", "Malformed ORC file", "Not an Avro data file", "MALFORMED_RECORD_IN_PARSING",
           "Malformed records are detected", "not a gzip file", "EOFException: Unexpected end of input stream")),
    Cause("checkpoint-shared", "two streaming queries are using the same checkpoint location",
          "give each query its own checkpointLocation, and cancel the previous run before you start the next",
          ("Multiple streaming queries are concurrently using", "Multiple streaming jobs detected",
           "[CONCURRENT_QUERY]")),
    Cause("checkpoint-mismatch", "the streaming query has changed in a way that its checkpoint does not allow",
          "undo the change to its sources, grouping keys or state, or start over with a new checkpointLocation",
          ("_SCHEMA_NOT_COMPATIBLE]", "StateSchemaNotCompatible",
           "sources in the checkpoint offsets and now there are")),
    Cause("not-serializable", "a function that runs on the executors uses an object that cannot be sent to them",
          "create connections and clients inside the function, for example in mapPartitions, and do not use the "
          "SparkSession, the SparkContext or a DataFrame in it",
          ("Task not serializable", "NotSerializableException", "Could not serialize object", "SPARK-5063",
           "CONTEXT_ONLY_VALID_ON_DRIVER", "CONTEXT_UNAVAILABLE_FOR_REMOTE_CLIENT",
           "SparkContext should only be created and accessed on the driver")),
    Cause("plan-too-deep", "the JVM's stack overflowed, most often because a loop built a very long query plan",
          "call localCheckpoint() every few iterations, replace repeated withColumn calls with one select, "
          "or add -Xss16m to spark.driver.extraJavaOptions and spark.executor.extraJavaOptions",
          ("java.lang.StackOverflowError",)),
    Cause("bad-arguments", "the job's script rejected its command-line arguments",
          "pass the arguments after `--` in `sparkeks submit`, or under `arguments` in the manifest",
          (": error: the following arguments are required", ": error: unrecognized arguments", ": error: argument ")),
    Cause("local-output", "the job writes to a local path, so each pod would write to its own disk",
          "write under ${sparkeks.data}, or to a volume that the driver and the executors share",
          ("is on each pod's own disk, so the output would be lost",)),
)

BROAD = (
    Cause("path-missing", "a path that the job reads does not exist",
          "correct the path; a file on your own machine must be uploaded to S3, or sent along with --files",
          ("Path does not exist: ", "Input path does not exist", "FileNotFoundException: No such file or directory: s3",
           "FileNotFoundException: File * does not exist", "FileNotFoundException: *(No such file or directory)",
           "java.nio.file.NoSuchFileException", "FileNotFoundError: [Errno 2]"), harmless_as_warning=True),
)

# These have no signs: they follow from the structure of a stack trace.
UDF_ERROR = Cause(
    "udf-error", "the job's own code raised an exception in a UDF or another function that runs on the executors",
    "correct that code, or handle the rows that it fails on, such as those with NULL values; "
    "`sparkeks submit --local` runs the job on your machine", ())
CODE_ERROR = Cause(
    "code-error", "the job's own code raised an exception",
    "correct that code; `sparkeks submit --local` runs the job on your machine", ())
SPARK_ERROR = Cause(
    "spark-error", "Spark could not run the query",
    "follow Spark's message; the page \"Error Conditions\" in Spark's manual explains each name in square brackets", ())
UNKNOWN = Cause("unknown-cause", "sparkeks does not recognize this error", "read the log from this line onwards", ())
STRUCTURAL = (UDF_ERROR, CODE_ERROR, SPARK_ERROR, UNKNOWN)
# fmt: on
