"""Takes an S3 folder. Registers a CSV table with boto3 as a crawler would, and uses it and the team's databases."""

import json
import sys
import uuid

import boto3
from pyspark.sql import SparkSession

spark = SparkSession.builder.enableHiveSupport().getOrCreate()
folder, name = sys.argv[1].replace("s3a://", "s3://"), f"crawled_{uuid.uuid4().hex}"
bucket, prefix = folder.removeprefix("s3://").split("/", 1)
boto3.client("s3").put_object(Bucket=bucket, Key=f"{prefix}/2026/12/a.csv", Body=b"id,word\n1,a\n2,b\n")
storage = {
    "Columns": [{"Name": "id", "Type": "bigint"}, {"Name": "word", "Type": "string"}],
    "Location": folder,
    "InputFormat": "org.apache.hadoop.mapred.TextInputFormat",
    "OutputFormat": "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    "SerdeInfo": {
        "SerializationLibrary": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
        "Parameters": {"field.delim": ","},
    },
}
table = {
    "Name": name,
    "TableType": "EXTERNAL_TABLE",
    "StorageDescriptor": storage,
    "PartitionKeys": [{"Name": "month", "Type": "string"}],
    "Parameters": {"skip.header.line.count": "1"},
}
glue = boto3.client("glue", region_name=spark.conf.get("spark.hadoop.aws.region"))
glue.create_table(DatabaseName="bronze", TableInput=table)
partition = {"Values": ["2026-12"], "StorageDescriptor": storage | {"Location": f"{folder}/2026/12"}}
glue.create_partition(DatabaseName="bronze", TableName=name, PartitionInput=partition)

spark.sql("CREATE DATABASE IF NOT EXISTS bronze")
found = {"rows": spark.sql(f"SELECT * FROM bronze.{name} WHERE month = '2026-12' ORDER BY id").collect()}
spark.sql(f"DROP TABLE bronze.{name}")
found["lines"] = spark.read.text(f"{folder}/2026/12").count()
try:
    spark.sql("CREATE DATABASE IF NOT EXISTS gold")
except Exception as error:
    found["names_the_setting"] = "`ownDatabases`" in str(error)
print("RESULT", json.dumps(found))
