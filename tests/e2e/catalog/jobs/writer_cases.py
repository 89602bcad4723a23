"""The DataFrame writer's cases. Each returns a DataFrame with what it left."""

from itertools import product

MODES = ("append", "overwrite", "ignore", "errorifexists")


def cases(spark, external):
    def frame(*rows):
        return spark.sql(f"SELECT * FROM VALUES {', '.join(map(str, rows))} t(id, Day)").coalesce(1)

    old, new = frame((1, "a"), (2, "b")), frame((20, "b"), (30, "c"))

    def save_as_table(name, mode, source, partitioned, located):
        for rows in (old, new):
            writer = rows.write.mode(mode)
            writer = writer.format(source) if source else writer
            writer = writer.partitionBy("Day") if partitioned else writer
            writer = writer.option("path", f"{external}/{name}") if located else writer
            writer.saveAsTable(name)
        return spark.table(name)

    def save(name, mode, overwrite_mode):
        for rows in (old, new):
            writer = rows.write.mode(mode).option("partitionOverwriteMode", overwrite_mode)
            writer.partitionBy("Day").parquet(f"{external}/{name}")
        return spark.read.parquet(f"{external}/{name}")

    def insert_into(name, storage, overwrite, setting):
        spark.sql(f"CREATE TABLE {name} (id INT, day STRING) {storage} PARTITIONED BY (day)")
        old.write.insertInto(name)
        spark.conf.set("spark.sql.sources.partitionOverwriteMode", setting)
        try:
            new.write.insertInto(name, overwrite)
        finally:
            spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
        return spark.table(name)

    def drop(name):
        spark.sql(f"DROP TABLE {name}")
        return spark.sql(f"SHOW TABLES LIKE '{name}'")

    def bucketed():
        old.write.bucketBy(2, "id").sortBy("id").saveAsTable("Bucketed")
        new.write.mode("append").bucketBy(2, "id").sortBy("id").saveAsTable("bucketed")
        return spark.table("BUCKETED")

    def write_to():
        old.writeTo("second").partitionedBy("Day").create()
        return spark.table("second")

    def catalog():
        spark.catalog.createTable("adopted", path=f"{external}/save_append_static", source="parquet")
        spark.catalog.recoverPartitions("adopted")
        columns = [(each.name, each.isPartition) for each in spark.catalog.listColumns("adopted")]
        facts = [columns, spark.catalog.getTable("adopted").tableType, spark.table("adopted").count()]
        facts += [spark.catalog.tableExists(name) for name in ("adopted", "absent", "nowhere.absent")]
        facts += [spark.catalog.databaseExists(name) for name in ("default", "nowhere")]
        return spark.sql("SELECT :facts", {"facts": str(facts)}).toDF("facts")

    spark.sql("SET hive.exec.dynamic.partition.mode=nonstrict")
    kinds = [
        (None, False, False),
        (None, True, False),
        (None, True, True),
        ("hive", True, False),
        ("json", False, True),
    ]
    for mode, (number, kind) in product(MODES, enumerate(kinds)):
        name = f"t_{mode}_{number}"
        yield f"saveAsTable {mode} {kind}", lambda n=name, m=mode, k=kind: save_as_table(n, m, *k)
    for mode, setting in [*product(MODES, ["static"]), ("overwrite", "dynamic")]:
        yield f"save {mode} {setting}", lambda m=mode, s=setting: save(f"save_{m}_{s}", m, s)
    storages = ("USING parquet", "STORED AS PARQUET", "USING parquet OPTIONS (partitionOverwriteMode 'dynamic')")
    choices = ((False, "static"), (True, "static"), (True, "dynamic"))
    for number, (storage, choice) in enumerate(product(storages, choices)):
        yield f"insertInto {storage} {choice}", lambda n=number, s=storage, c=choice: insert_into(f"i_{n}", s, *c)
    for number in range(len(kinds)):
        yield f"drop {kinds[number]}", lambda n=number: drop(f"t_append_{n}")
    yield "overwrite what is read", lambda: spark.table("i_0").write.mode("overwrite").saveAsTable("i_0")
    yield "append in another format", lambda: new.write.format("orc").mode("append").saveAsTable("t_ignore_0")
    yield "buckets", bucketed
    yield "writeTo.create", write_to
    yield "writeTo.append", lambda: new.writeTo("second").append()
    yield "writeTo.createOrReplace", lambda: new.writeTo("second").createOrReplace()
    yield "the catalog's API", catalog
    yield (
        "listTables",
        lambda: spark.sql("SELECT :t", {"t": str([(t.name, t.tableType) for t in spark.catalog.listTables()])}).toDF(
            "t"
        ),
    )
