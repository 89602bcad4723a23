"""Spark versions, the catalog and connectors. tests/e2e/team runs the same in real pods."""

import json

import pytest

from sparkeks.base.names import DRIVER_PLUGIN, LOG_STORE, METASTORE, ROUTER
from sparkeks.features.glue.local import adopt_tables
from sparkeks.jobs.review import review
from tests.jobs.support import RAPIDS, codes, conf, flagged, job_of, reviewed, spec_of

CATALOG, DEFAULT = "spark.sql.catalog.sparkeks", "spark.sql.defaultCatalog"
SESSION, STORE = "spark.sql.catalog.spark_catalog", "spark.hadoop.hive.metastore.rawstore.impl"
EMR = "hive.metastore.client.factory.class: com.amazonaws.glue.catalog.metastore.AWSGlueDataCatalogHiveClientFactory"
CLASS_PATH = "spark.executorEnv.SPARK_DIST_CLASSPATH"
ICEBERG = "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.11.0"
BUNDLE = "org.apache.iceberg:iceberg-aws-bundle:1.11.0"
KAFKA = "org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.1"
GLUE = conf(sql_catalog_lake="org.apache.iceberg.spark.SparkCatalog", sql_catalog_lake_type="glue")


def packages(*names):
    return {"deps": {"packages": list(names)}}


def settings(platform, *patches):
    return spec_of(reviewed(platform, *patches))["sparkConf"]


@pytest.fixture(scope="module")
def prod(platforms):
    return platforms["prod"]


@pytest.mark.parametrize(
    ("patch", "flags", "version"),
    [
        ("", {}, "4.1.3"),
        ("sparkVersion: '3.5'", {}, "3.5.7"),
        ("sparkVersion: 3.5.1", {}, "3.5.7"),
        ("sparkVersion: 4.1.3", {"spark": "3.5"}, "3.5.7"),
    ],
)
def test_a_job_picks_its_runtime(prod, patch, flags, version):
    result = flagged(prod, patch, **flags)
    spec = spec_of(result)
    assert (codes(result), spec["sparkVersion"], spec["image"][-7:]) == ([], version, f"{version[:3]}-cpu")
    assert spec["sparkConf"]["spark.hadoop.fs.s3a.aws.credentials.provider"].startswith("com.") == (version < "4")


def test_a_runtime_that_the_stack_lacks_is_an_error_from_a_flag_and_a_warning_in_a_file(dev):
    (refused,), (warned,) = flagged(dev, spark="3.5").findings, reviewed(dev, "sparkVersion: 3.5.7").findings
    assert (refused.severity, warned.severity) == ("error", "warning")
    assert 'add "3.5" to `runtimes`' in refused.fix


def test_rapids_needs_spark_4(prod):
    assert codes(flagged(prod, RAPIDS, spark="3.5"), "error") == ["spark-version"]


def test_glue_is_the_metastore_and_a_job_starts_in_the_teams_database(dev):
    found = settings(dev)
    assert (found[STORE], found[SESSION], found["spark.sql.catalogImplementation"]) == (METASTORE, ROUTER, "hive")
    assert found[f"{SESSION}.defaultDatabase"] == found[f"{CATALOG}.default-namespace"] == "sparkeks_dev_spark_team_a"
    assert found["spark.sql.warehouse.dir"] == f"s3://{dev.bucket}/teams/spark-team-a/data/databases"
    assert DEFAULT not in found


@pytest.mark.parametrize(
    "patch",
    [
        conf(sql_catalogImplementation="hive"),
        conf(sql_warehouse_dir="${sparkeks.data}/mine"),
        {"sparkConf": {SESSION: "org.apache.spark.sql.delta.catalog.DeltaCatalog"}},
        f"hadoopConf: {{{EMR}}}",
        f"hadoopConf: {{{EMR}, hive.metastore.uris: 'thrift://primary:9083'}}",
    ],
)
def test_a_job_from_emr_gets_glue(dev, patch):
    result = reviewed(dev, patch)
    assert (spec_of(result)["sparkConf"][STORE], codes(result, "note", "warning", "error")) == (METASTORE, [])


@pytest.mark.parametrize(
    "patch",
    [
        conf(sql_catalogImplementation="in-memory"),
        conf(sql_hive_metastore_jars="maven"),
        conf(hive_metastore_uris="thrift://hive:9083"),
        "hadoopConf: {hive.metastore.uris: 'thrift://hive:9083'}",
        "hadoopConf: {javax.jdo.option.ConnectionURL: 'jdbc:postgresql://db/hive'}",
    ],
)
def test_a_job_with_its_own_metastore_keeps_it(dev, patch):
    result = reviewed(dev, patch)
    found = spec_of(result)["sparkConf"]
    assert (STORE in found, f"{SESSION}.defaultDatabase" in found, CATALOG in found) == (False, False, True)
    assert codes(result, "note") == ["catalog"]


def test_emrs_client_class_without_the_catalog_is_a_warning(released_dev):
    (finding,) = reviewed(released_dev, f"hadoopConf: {{{EMR}}}").findings
    assert (finding.code, "catalog: {glue: true}" in finding.fix) == ("missing-class", True)


def test_a_job_that_names_its_own_plugins_keeps_the_one_that_the_catalog_needs(dev):
    found = settings(dev, conf(plugins_defaultList="a.B"), packages("a:b:1"))
    assert found["spark.plugins.defaultList"] == f"a.B,{DRIVER_PLUGIN}"


def test_the_log_store_that_loses_commits_is_replaced(dev):
    result = reviewed(dev, conf(delta_logStore_class="org.apache.spark.sql.delta.storage.S3SingleDriverLogStore"))
    stores = {value for key, value in spec_of(result)["sparkConf"].items() if ".logStore." in key}
    assert (stores, codes(result, "note")) == ({LOG_STORE}, ["committer"])


def test_starting_in_a_database_without_access_is_a_warning(dev):
    assert codes(reviewed(dev, {"sparkConf": {f"{SESSION}.defaultDatabase": "default"}})) == ["glue-access"]


def test_local_tables_of_an_earlier_release_are_registered_once(tmp_path):
    metadata = tmp_path / "tables/local/Orders/metadata"
    metadata.mkdir(parents=True)
    (metadata / "version-hint.text").write_text("3")
    adopt_tables(tmp_path)
    entry = tmp_path / "catalog/tables/local/orders.json"
    assert json.loads(entry.read_text())["parameters"]["metadata_location"] == str(metadata / "v3.metadata.json")
    entry.unlink()
    adopt_tables(tmp_path)
    assert not entry.exists()


def test_a_stack_without_the_key_has_the_connectors_and_no_catalog(released_dev):
    found = settings(released_dev)
    assert not {STORE, CATALOG} & found.keys()
    assert "Iceberg" in found["spark.sql.extensions"] and "Delta" in found["spark.sql.extensions"]


def test_another_image_gets_no_connectors_settings(dev):
    found = settings(dev, "image: registry.test/etl:1")
    assert [key for key in found if "catalog" in key.lower() or "extensions" in key or "delta" in key] == []


def test_a_jobs_own_extensions_stay_first(dev):
    assert settings(dev, conf(sql_extensions="a.B"), packages("a:b:1"))["spark.sql.extensions"].startswith("a.B,")


@pytest.mark.parametrize(
    ("patch", "left_out"),
    [
        (packages(ICEBERG), {"iceberg"}),
        (packages(KAFKA), {"kafka", "msk"}),
        ("deps: {jars: ['https://repo.test/postgresql-42.7.7.jar']}", {"postgresql"}),
        ("metadata: {annotations: {sparkeks/own-connectors: 'delta, avro'}}", {"delta", "avro"}),
    ],
)
def test_a_jobs_own_version_takes_the_images_off_the_class_path(dev, patch, left_out):
    result = reviewed(dev, patch)
    kept = {entry.split("/")[-2] for entry in spec_of(result)["sparkConf"][CLASS_PATH].split(":")}
    assert (codes(result), dev.images.built[0].connectors.keys() - kept) == ([], left_out)
    again = review(job_of(result.manifest), dev)
    assert (again.manifest, codes(again)) == (result.manifest, [])


@pytest.mark.parametrize("patch", [packages(ICEBERG, BUNDLE), conf(jars_packages=f"{ICEBERG},{BUNDLE}")])
def test_icebergs_aws_bundle_is_dropped_with_a_note(dev, patch):
    result = reviewed(dev, patch)
    assert ICEBERG in str(result.manifest) and BUNDLE not in str(result.manifest)
    assert (codes(result), "iceberg-aws-bundle is left out" in str(result.findings)) == ([], True)
    assert BUNDLE in str(reviewed(dev, patch, "image: registry.test/etl:1").manifest)


@pytest.mark.parametrize(
    ("spark", "package", "right"),
    [
        ("4.1", "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.9.2", "iceberg-spark-runtime-4.1_2.13:1.11.0"),
        ("4.1", "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.10.0", "1.11.0 or later"),
        ("4.1", "io.delta:delta-spark_2.13:3.3.2", "delta-spark_4.1_2.13:4.1.0"),
        ("3.5", "io.delta:delta-core_2.12:2.4.0", "delta-spark_2.12:3.3.3"),
        ("3.5", "org.apache.spark:spark-sql-kafka-0-10_2.13:3.5.7", "spark-sql-kafka-0-10_2.12:3.5.7"),
        ("4.1", "org.apache.spark:spark-avro_2.13:3.5.1", "spark-avro_2.13:4.1.1"),
    ],
)
def test_a_release_for_another_spark_or_scala_is_refused_with_the_right_one(prod, spark, package, right):
    (finding,) = (each for each in flagged(prod, packages(package), spark=spark).findings if each.severity != "note")
    assert (finding.severity, finding.code) == ("error", "jar-version")
    assert right in finding.fix


def test_missing_glue_access_is_a_warning(dev, released_dev):
    assert codes(reviewed(dev, GLUE)) == []
    assert codes(reviewed(released_dev, GLUE), "warning") == ["glue-access"]
    other = {"sparkConf": {"spark.sql.catalog.lake.default-namespace": "sales"}}
    assert codes(reviewed(dev, GLUE, other), "warning") == ["glue-access"]


def test_a_class_that_the_image_lacks_is_a_warning_until_the_job_adds_a_jar(dev):
    hudi = conf(sql_extensions="org.apache.spark.sql.hudi.HoodieSparkSessionExtension")
    (finding,) = reviewed(dev, hudi).findings
    assert (finding.severity, finding.code, "hudi-spark" in finding.fix) == ("warning", "missing-class", True)
    assert codes(reviewed(dev, hudi, packages("org.apache.hudi:hudi-spark4.1-bundle_2.13:1.2.0"))) == []
