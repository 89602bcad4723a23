"""Failures from public bug reports, with model-labelled causes.

Each row has the report's address and the gist of its exception. The logs around them are written here.
"""

import json

import pytest

GITHUB = "https://github.com/"
# fmt: off
REPORTS = [
    (f"{GITHUB}apache/seatunnel/issues/2452", "scala-version",
     "java.lang.NoSuchMethodError: scala.Predef$.refArrayOps([Ljava/lang/Object;)"),
    (f"{GITHUB}delta-io/delta/issues/3785", "spark-version",
     "java.lang.NoSuchMethodError: 'void org.apache.spark.sql.Column.<init>(Expression)'"),
    (f"{GITHUB}apache/hudi/issues/5386", "spark-version",
     "java.lang.NoSuchMethodError: 'scala.Function1 org.apache.spark.sql.DataSourceUtils$.rebase(scala.Value)'"),
    (f"{GITHUB}apache/hudi/issues/1499", "library-version",
     "java.lang.NoSuchMethodError: org.apache.hadoop.hive.ql.metadata.Hive.get(LHiveConf;)"),
    (f"{GITHUB}boozallen/aissemble/issues/356", "library-version",
     "a.JsonMappingException: Scala module 2.14.2 requires Jackson Databind version >= 2.14.0 and < 2.15.0"),
    (f"{GITHUB}dmlc/xgboost/issues/11498", "java-version",
     "java.lang.UnsupportedClassVersionError: a/Main has been compiled by a more recent version of the Java Runtime"),
    (f"{GITHUB}finos/morphir-elm/issues/891", "java-modules",
     "java.lang.IllegalAccessError: no access because module java.base does not export sun.nio.ch to unnamed module"),
    (f"{GITHUB}AbsaOSS/spline-spark-agent/issues/782", "java-modules",
     "java.lang.reflect.InaccessibleObjectException: Unable to make close() accessible"),
    (f"{GITHUB}kubeflow/spark-operator/issues/1607", "class-path-differs",
     "java.lang.ClassCastException: cannot assign instance of java.lang.invoke.SerializedLambda to field ScalaUDF.f"),
    (f"{GITHUB}bitnami/bitnami-docker-spark/issues/66", "class-path-differs",
     "java.io.InvalidClassException: org.apache.spark.util.AccumulatorV2; local class incompatible"),
    (f"{GITHUB}bnosac/spark.sas7bdat/issues/3", "connector-missing",
     "java.lang.ClassNotFoundException: Failed to find data source: sas."),
    (f"{GITHUB}awslabs/aws-glue-libs/issues/179", "connector-missing",
     "org.apache.spark.SparkException: Cannot find catalog plugin class for catalog 'lake': a.SparkCatalog"),
    (f"{GITHUB}projectnessie/nessie/issues/9443", "class-missing", "TypeError: 'JavaPackage' object is not callable"),
    (f"{GITHUB}aws-samples/spark-on-aws-lambda/issues/59", "iceberg-sdk-missing",
     "java.lang.NoClassDefFoundError: software/amazon/awssdk/services/glue/model/EntityNotFoundException"),
    (f"{GITHUB}awslabs/glue-extensions-for-iceberg/issues/4", "glue-denied",
     "a.ForbiddenException: User: ROLE is not authorized to perform: glue:GetCatalog"),
    (f"{GITHUB}aws-samples/dbt-glue/issues/124", "aws-throttled",
     "botocore.exceptions.ClientError: An error occurred (ThrottlingException) when calling GetStatement"),
    (f"{GITHUB}opensearch-project/opensearch-spark/issues/607", "s3-throttled",
     "a.AmazonS3Exception: Slow Down (Service: Amazon S3; Status Code: 503)"),
    (f"{GITHUB}apache/hudi/issues/6367", "s3-connection-pool",
     "org.apache.http.conn.ConnectionPoolTimeoutException: Timeout waiting for connection from pool"),
    (f"{GITHUB}awslabs/aws-java-nio-spi-for-s3/issues/399", "s3-region",
     "a.S3Exception: The authorization header is malformed; the region 'x' is wrong (Service: S3, Status Code: 400)"),
    (f"{GITHUB}apache/polaris/pull/3331", "kms-denied",
     "a.S3Exception: ROLE is not authorized to perform: kms:GenerateDataKey (Service: S3, Status Code: 403)"),
    (f"{GITHUB}boto/botocore/issues/1291", "s3-signature",
     "a.S3ServiceException: Requests with AWS KMS managed keys require AWS Signature Version 4."),
    (f"{GITHUB}apache/spark/pull/21727", "broadcast-timeout",
     "org.apache.spark.SparkException: Could not execute broadcast in 300 secs."),
    (f"{GITHUB}spark-jobserver/spark-jobserver/issues/938", "message-too-large",
     "org.apache.spark.SparkException: Serialized task 1:0 exceeds max allowed: spark.rpc.message.maxSize"),
    (f"{GITHUB}NVIDIA/cudf-spark/issues/8011", "kryo-buffer",
     "com.esotericsoftware.kryo.KryoException: Buffer overflow. Available: 0, required: 8"),
    (f"{GITHUB}kubeflow/spark-operator/issues/2527", "read-only-root",
     "java.nio.file.FileSystemException: /tmp/spark-1: Read-only file system"),
    (f"{GITHUB}kubeflow/spark-operator/issues/1078", "file-permission",
     "/opt/entrypoint.sh: line 40: /tmp/java_opts.txt: Permission denied"),
    (f"{GITHUB}bitnami/charts/issues/20894", "no-user-name",
     "java.lang.NullPointerException: invalid null input: name"),
    (f"{GITHUB}garystafford/streaming-sales-generator/issues/1", "no-user-name",
     "java.lang.IllegalArgumentException: basedir must be absolute: ?/.ivy2/local"),
    (f"{GITHUB}kubeflow/spark-operator/issues/1462", "driver-pod-unknown",
     "org.apache.spark.SparkException: No pod was found named etl (this was supposed to be the driver pod.)"),
    (f"{GITHUB}apache/seatunnel/issues/1919", "column-missing",
     "org.apache.spark.sql.AnalysisException: cannot resolve '`day`' given input columns: [id]"),
    (f"{GITHUB}apache/dolphinscheduler/issues/14760", "table-missing",
     "org.apache.spark.sql.AnalysisException: Table or view not found: orders"),
    (f"{GITHUB}apache/hudi/issues/3558", "schema-mismatch",
     "a.QueryExecutionException: Parquet column cannot be converted in file a.parquet. Expected: double"),
    (f"{GITHUB}apache/hudi/issues/5519", "schema-mismatch",
     "java.lang.UnsupportedOperationException: org.apache.parquet.column.values.dictionary.PlainValuesDictionary"),
    (f"{GITHUB}alteryx/featuretools/issues/724", "not-serializable",
     "_pickle.PicklingError: Could not serialize object: TypeError: cannot pickle a lock"),
    (f"{GITHUB}NVIDIA/cudf-spark/issues/509", "rapids-missing",
     "a.SparkException: Unable to create executor due to com.nvidia.spark.SQLPlugin"),
    (f"{GITHUB}NVIDIA/cudf-spark/issues/628", "cuda-library-missing",
     "java.lang.UnsatisfiedLinkError: /tmp/rmm.so: libcudart.so.10.1: cannot open shared object file"),
    (f"{GITHUB}NVIDIA/cudf-spark/issues/1067", "rapids-native",
     "java.lang.UnsatisfiedLinkError: ai.rapids.cudf.ColumnVector.makeEmptyCudfColumn(I)J"),
    (f"{GITHUB}dmlc/xgboost/issues/8292", "gpu-out-of-memory",
     "ml.dmlc.xgboost4j.java.XGBoostError: Memory allocation error on worker 0: Caching allocator"),
    (f"{GITHUB}runpod/containers/issues/56", "gpu-missing", "RuntimeError: Found no NVIDIA driver on your system."),
    (f"{GITHUB}pytorch/pytorch/issues/108861", "shm-too-small",
     "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error."),
    (f"{GITHUB}TIBCOSoftware/snappy-on-k8s/issues/19", "image-entrypoint",
     "tini: exec driver failed: No such file or directory"),
    (f"{GITHUB}apache-spark-on-k8s/spark/issues/609", "submit-option", "Error: Unrecognized option: --namespace"),
    (f"{GITHUB}snowflakedb/snowflake-connector-python/issues/176", "jdbc-password",
     "a.SnowflakeSQLException: Incorrect username or password was specified"),
    (f"{GITHUB}dotnet/spark/issues/676", "checkpoint-shared",
     "a.StreamingQueryException: Multiple streaming queries are concurrently using s3a://lake/offsets"),
    (f"{GITHUB}jomariya23156/sales-forecast-mlops-at-scale/issues/4", "kafka-client",
     "org.apache.kafka.common.KafkaException: Failed to create new KafkaAdminClient"),
    (f"{GITHUB}src-d/jgit-spark-connector/issues/243", "driver-gone",
     "py4j.protocol.Py4JNetworkError: An error occurred while trying to connect to the Java server"),
]
# fmt: on

START = "26/03/01 10:00:00 INFO SparkContext: Running Spark version 4.1.3\n"
STOP = "26/03/01 10:00:09 INFO SparkContext: Successfully stopped SparkContext\n"
FRAME = "\n\tat org.apache.spark.scheduler.Task.run(Task.scala:147)\n"
SCRIPT = 'Traceback (most recent call last):\n  File "/app/etl.py", line 3, in <module>\n    main()\n'
LOST = "TaskSetManager: Lost task 0.3 in stage 1.0 (TID 4) (10.0.0.7 executor 1): "
ABORT = "26/03/01 10:00:02 ERROR TaskSetManager: Task 0 in stage 1.0 failed 4 times; aborting job\n"
LAYOUTS = {
    "alone": lambda error: error,
    "root": lambda error: (
        f'{START}Exception in thread "main" java.lang.RuntimeException: failed{FRAME}Caused by: {error}{FRAME}{STOP}'
    ),
    "py4j": lambda error: f"{START}{SCRIPT}py4j.protocol.Py4JJavaError: An error occurred\n: {error}{FRAME}{STOP}",
    "task": lambda error: f"{START}26/03/01 10:00:01 WARN {LOST}{error}{FRAME}{ABORT}{STOP}",
    "json": lambda error: json.dumps({"level": "ERROR", "logger": "Executor", "msg": f"task failed\n{error}"}),
}


@pytest.mark.parametrize(("address", "code", "error"), REPORTS, ids=[row[0].removeprefix(GITHUB) for row in REPORTS])
def test_the_cause_is_named_wherever_the_exception_stands(read, address, code, error):
    found = {name: [(each.code, each.severity) for each in read(layout(error))] for name, layout in LAYOUTS.items()}
    assert found == {name: [(code, "error")] for name in LAYOUTS}, address
