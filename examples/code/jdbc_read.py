"""Copies a PostgreSQL table into the team's database. Usage: jdbc_read.py SECRET SOURCE_TABLE TARGET_TABLE

SECRET names a secret in Secrets Manager with the keys that RDS writes: host, port, dbname, username and password.
"""

import json
import sys

import boto3
from pyspark.sql import SparkSession

secret, source, target = sys.argv[1:]
login = json.loads(boto3.client("secretsmanager").get_secret_value(SecretId=secret)["SecretString"])
url = f"jdbc:postgresql://{login['host']}:{login['port']}/{login['dbname']}"

spark = SparkSession.builder.getOrCreate()
rows = spark.read.jdbc(url, source, properties={"user": login["username"], "password": login["password"]})
rows.write.format("iceberg").mode("overwrite").saveAsTable(target)
print(f"Copied {spark.table(target).count()} rows to {target}")
spark.stop()
