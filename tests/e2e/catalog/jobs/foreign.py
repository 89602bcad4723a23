"""Registers tables as crawlers, Athena and other engines do, and uses them by name. Usage: foreign.py DATA"""

import sys

import boto3
from pyspark.sql import SparkSession
from recording import attempt, case, files, record

data = sys.argv[1].replace("s3a://", "s3://") + "/foreign"
bucket, prefix = data.removeprefix("s3://").split("/", 1)
builder = SparkSession.builder.enableHiveSupport()
spark = builder.config(
    "hive.metastore.client.factory.class", "com.amazonaws.glue.catalog.metastore.AWSGlueDataCatalogHiveClientFactory"
).getOrCreate()
glue, s3 = boto3.client("glue"), boto3.client("s3")
glue.create_database(DatabaseInput={"Name": "crawled"})
spark.sql("USE crawled")

HIVE = "org.apache.hadoop.hive."
TEXT = {
    "InputFormat": "org.apache.hadoop.mapred.TextInputFormat",
    "OutputFormat": f"{HIVE}ql.io.HiveIgnoreKeyTextOutputFormat",
}
PARQUET = {
    "InputFormat": f"{HIVE}ql.io.parquet.MapredParquetInputFormat",
    "OutputFormat": f"{HIVE}ql.io.parquet.MapredParquetOutputFormat",
    "SerdeInfo": {"SerializationLibrary": f"{HIVE}ql.io.parquet.serde.ParquetHiveSerDe"},
}


def text(serde, **parameters):
    return {**TEXT, "SerdeInfo": {"SerializationLibrary": serde, "Parameters": parameters}}


CSV = text(f"{HIVE}serde2.lazy.LazySimpleSerDe", **{"field.delim": ","})
OPENX = "org.openx.data.jsonserde.JsonSerDe"


def columns(listed):
    return [dict(zip(("Name", "Type"), each.split(), strict=True)) for each in listed.split(", ") if each]


def register(name, listed, storage, keys="", folder=None, **more):
    descriptor = {"Columns": columns(listed), "Location": f"{data}/{folder or name}/", **storage}
    table = {
        "Name": name,
        "TableType": "EXTERNAL_TABLE",
        "StorageDescriptor": descriptor,
        "PartitionKeys": columns(keys),
    }
    glue.create_table(DatabaseName="crawled", TableInput=table | more)


def add_partitions(name, storage, locations):
    inputs = [
        {"Values": list(values), "StorageDescriptor": {"Location": at, **storage}} for values, at in locations.items()
    ]
    for start in range(0, len(inputs), 100):
        glue.batch_create_partition(
            DatabaseName="crawled", TableName=name, PartitionInputList=inputs[start : start + 100]
        )


def put(key, content):
    s3.put_object(Bucket=bucket, Key=f"{prefix}/{key}", Body=content.encode())


def entry(name):
    return glue.get_table(DatabaseName="crawled", Name=name)["Table"]


def rows(query):
    return sorted(map(list, spark.sql(query).collect()), key=str)


spark.range(3).coalesce(1).write.parquet(f"{data}/numbers")


@case
def crawled_parquet_is_read_changed_and_dropped():
    register("numbers", "id BIGINT", PARQUET | {"Parameters": {"a": "b"}}, Description="kept", Parameters={"x": "y"})
    found = rows("SELECT * FROM numbers")
    spark.sql("ALTER TABLE numbers SET TBLPROPERTIES ('k' = 'v')")
    spark.sql("ALTER TABLE numbers ADD COLUMNS (more STRING)")
    stored = entry("numbers")
    spark.sql("DROP TABLE numbers PURGE")
    storage = stored["StorageDescriptor"]
    kept = [stored["Description"], stored["Parameters"]["x"], stored["Parameters"]["k"], storage["Parameters"]]
    return [found, kept, [each["Name"] for each in storage["Columns"]], files(spark, f"{data}/numbers")]


@case
def entries_without_a_type_or_a_serde():
    bare = {"Columns": columns("id bigint"), "Location": f"{data}/numbers"}
    glue.create_table(
        DatabaseName="crawled",
        TableInput={"Name": "bare", "StorageDescriptor": bare, "Parameters": {"classification": "parquet"}},
    )
    found = rows("SELECT sum(id) FROM bare")
    spark.sql("DROP TABLE bare")
    return [found, files(spark, f"{data}/numbers")]


@case
def partitions_in_custom_locations():
    register("placed", "id bigint", PARQUET, "hour int")
    spark.range(10, 11).write.parquet(f"{data}/2026/12")
    places = {("1",): f"{data}/numbers", ("10",): f"{data}/2026/12", ("__HIVE_DEFAULT_PARTITION__",): f"{data}/2026/12"}
    add_partitions("placed", {}, places)
    return [rows("SELECT hour, sum(id) FROM placed GROUP BY 1"), rows("SELECT id FROM placed WHERE hour > 2")]


@case
def csv_with_a_header():
    put("csv/day=1/a.csv", "id,word\n1,a\n2,b\n")
    put("csv/day=1/b.csv", "id,word\r\n3,c\r\n")
    register("csv_days", "id int, word string", CSV, "day string", "csv", Parameters={"skip.header.line.count": "1"})
    add_partitions("csv_days", CSV, {("1",): f"{data}/csv/day=1"})
    spark.sql("INSERT INTO csv_days PARTITION (day = '2') VALUES (4, 'd')")
    written = glue.get_partition(DatabaseName="crawled", TableName="csv_days", PartitionValues=["2"])["Partition"]
    formats = [each["StorageDescriptor"]["InputFormat"] for each in (written, entry("csv_days"))]
    return [
        rows("SELECT * FROM csv_days"),
        formats,
        [each.value for each in spark.read.text(f"{data}/csv/day=2").collect()],
    ]


@case
def quoted_csv_with_two_header_lines():
    put("quoted/a.csv", 'title\n"id","word"\n"1","a,b"\n')
    serde = text(f"{HIVE}serde2.OpenCSVSerde", **{"skip.header.line.count": "2"})
    register("quoted", "id int, word string", serde)
    spark.sql("INSERT INTO quoted VALUES ('2', 'c')")
    return [rows("SELECT * FROM quoted"), entry("quoted")["StorageDescriptor"]["Columns"][0]["Type"]]


@case
def crawled_json():
    put(
        "events/a.json",
        '{"ID": 1, "user": {"Name": "a", "tags": ["x"]}, "timestamp": "2026-12-01T01:02:03Z", '
        '"price": 1.50, "raw": {"k": 1}}\n'
        '{"id": "2", "timestamp": 1796086923, "other": true}\n',
    )
    listed = "id int, user struct<name:string,tags:array<string>>, at timestamp, price decimal(5,2), raw string"
    register("events", listed, text(OPENX, **{"mapping.at": "timestamp"}))
    spark.sql("INSERT INTO events SELECT 3, user, at, price, raw FROM events WHERE id = 1")
    found = rows("SELECT id, user.name, user.tags, string(at), string(price), raw FROM events")
    return [found, entry("events")["StorageDescriptor"]["SerdeInfo"]["SerializationLibrary"]]


@case
def json_that_does_not_fit():
    put("broken/a.json", '{"id": 1.5}\n')
    register("broken", "id int", text(OPENX))
    try:
        return rows("SELECT * FROM broken")
    except Exception as error:
        return "does not fit its columns" in str(error)


@case
def delta_as_athena_registers_it():
    spark.range(3).coalesce(1).write.format("delta").save(f"{data}/lake")
    spark.sql(f"DELETE FROM delta.`{data}/lake` WHERE id = 0")
    register("lake", "id bigint", PARQUET, Parameters={"table_type": "DELTA"})
    spark.sql("INSERT INTO lake VALUES (5)")
    # Delta updates the entry in the background.
    assert spark._jvm.org.apache.spark.sql.delta.hooks.UpdateCatalog.awaitCompletion(60_000)
    spark.catalog.refreshTable("lake")
    return [rows("SELECT * FROM lake"), entry("lake")["Parameters"]["table_type"]]


@case
def hcatalog_json_keeps_the_case_of_map_keys():
    put("maps/a.json", '{"Counts": {"A": 1, "a": 2}}\n')
    register("maps", "counts map<string,int>", text("org.apache.hive.hcatalog.data.JsonSerDe"))
    return rows("SELECT counts['A'], counts['a'] FROM maps")


@case
def a_managed_table_outside_its_databases_folder_is_renamed():
    spark.range(3).write.saveAsTable("managed")
    glue.update_database(Name="crawled", DatabaseInput={"Name": "crawled", "LocationUri": f"{data}/moved"})
    # This makes the store read the database again.
    spark.sql("ALTER DATABASE crawled SET DBPROPERTIES (a = 'b')")
    spark.sql("ALTER TABLE managed RENAME TO renamed")
    return rows("SELECT count(*) FROM renamed")


UNREADABLE = {
    "projected": ("id bigint", PARQUET, "day string", "numbers", {"Parameters": {"projection.enabled": "true"}}),
    "hudi": (
        "id bigint",
        PARQUET | {"InputFormat": "org.apache.hudi.hadoop.HoodieParquetInputFormat"},
        "",
        "numbers",
        {},
    ),
    "acid": (
        "id bigint",
        PARQUET,
        "",
        "numbers",
        {"TableType": "MANAGED_TABLE", "Parameters": {"transactional": "true"}},
    ),
    "manifests": ("id bigint", PARQUET | {"InputFormat": f"{HIVE}ql.io.SymlinkTextInputFormat"}, "", "numbers", {}),
    "footer": ("id bigint", CSV, "", "numbers", {"Parameters": {"skip.footer.line.count": "1"}}),
    "grok": ("id bigint", text("com.amazonaws.glue.serde.GrokSerDe"), "", "numbers", {}),
    "postgres": (
        "id bigint",
        {"Location": "shop.public.orders"},
        "",
        None,
        {"Parameters": {"classification": "postgresql"}},
    ),
    "dynamo": ("id bigint", {"Location": "arn:aws:dynamodb:us-west-2:123456789012:table/t"}, "", None, {}),
    "by_position": ("id bigint", PARQUET, "", "numbers", {"Parameters": {"parquet.column.index.access": "true"}}),
    "athena_view": (
        "id bigint",
        {},
        "",
        None,
        {
            "TableType": "VIRTUAL_VIEW",
            "ViewOriginalText": "/* Presto View: e30= */",
            "ViewExpandedText": "/* Presto View */",
        },
    ),
}
for name, (listed, storage, keys, folder, more) in UNREADABLE.items():
    register(name, listed, storage, keys, folder, **more)
    record(f"read {name}", attempt(rows, f"SELECT count(*) FROM {name}"))
    record(f"write {name}", attempt(rows, f"INSERT OVERWRITE {name} SELECT 1"))
glue.create_table(DatabaseName="crawled", TableInput={"Name": "nothing"})
record("read nothing", attempt(rows, "SELECT * FROM nothing"))


@case
def unreadable_tables_are_listed_and_dropped():
    listed = {each.name for each in spark.catalog.listTables()}
    spark.sql("ALTER TABLE projected SET TBLPROPERTIES ('sparkeks.partitions.registered' = 'true')")
    projected = rows("SELECT count(*) FROM projected")
    for name in [*UNREADABLE, "nothing"]:
        spark.sql(f"DROP TABLE {name}")
    return [listed >= {*UNREADABLE, "nothing"}, projected, files(spark, f"{data}/numbers")]


@case
def a_dropped_database_keeps_external_files():
    spark.sql(f"CREATE DATABASE around LOCATION '{data}'")
    spark.sql(f"CREATE TABLE around.within USING parquet LOCATION '{data}/numbers'")
    return [attempt(rows, "DROP DATABASE around CASCADE")["message"], rows("SELECT count(*) FROM around.within")]
