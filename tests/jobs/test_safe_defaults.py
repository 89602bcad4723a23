"""What each default is for. tests/e2e/dev/defaults/ shows the same in real pods."""

from dataclasses import replace

import pytest

from sparkeks.jobs.load.job_file import load_file
from sparkeks.jobs.review import review
from sparkeks.model.kubernetes import history
from sparkeks.model.settings import ImageSettings
from tests.jobs.support import codes, conf, reviewed, spec_of

PROVIDER = "spark.hadoop.fs.s3a.aws.credentials.provider"
SDK_1 = "com.amazonaws.auth.EC2ContainerCredentialsProviderWrapper"
DATA = "s3a://sparkeks-dev-not-deployed/teams/spark-team-a/data"
THEIRS_3_5 = "image: registry.test/etl:1, sparkVersion: 3.5.7"


def settings(platform, *patches):
    return spec_of(reviewed(platform, *patches))["sparkConf"]


def with_image(stack, **image):
    return replace(stack, settings=stack.settings.model_copy(update={"image": ImageSettings.model_validate(image)}))


@pytest.mark.parametrize(
    ("patch", "folder"),
    [
        ("", DATA.replace("s3a:", "s3:") + "/databases"),
        (conf(sql_catalogImplementation="in-memory"), DATA + "/warehouse/${spark.app.id}"),
        ("hadoopConf: {hive.metastore.uris: 'thrift://hive:9083'}", f"{DATA}/warehouse"),
        (conf(hive_metastore_warehouse_dir=f"{DATA}/theirs"), None),
        ("hadoopConfigMap: site, sparkConf: {spark.sql.catalogImplementation: hive}", None),
    ],
)
def test_the_warehouse_is_in_the_teams_folder(dev, patch, folder):
    assert settings(dev, patch).get("spark.sql.warehouse.dir") == folder


def test_no_default_changes_a_join_or_fixes_the_committer_or_the_region_of_other_buckets(dev):
    assert [
        key for key in settings(dev) if "Join" in key or key.endswith(("committer.name", "s3a.endpoint.region"))
    ] == []


def test_outside_the_commercial_partition_every_bucket_has_the_region(dev):
    china = dev.model_copy(update={"region": "cn-north-1"})
    assert settings(china)["spark.hadoop.fs.s3a.endpoint.region"] == "cn-north-1"


@pytest.mark.parametrize(
    ("patch", "policy"),
    [
        (THEIRS_3_5, "keep"),
        (THEIRS_3_5 + ", hadoopConf: {fs.s3a.directory.marker.retention: delete}", None),
        ("", None),
    ],
)
def test_hadoop_3_3_keeps_folder_markers_as_later_versions_do(dev, patch, policy):
    assert settings(dev, patch).get("spark.hadoop.fs.s3a.directory.marker.retention") == policy


@pytest.mark.parametrize("patch", ["image: registry.test/etl:1", "executor: {image: registry.test/etl:1}"])
def test_another_image_is_not_asked_for_our_classes(dev, patch):
    given = settings(dev, patch)
    assert "sparkeks.spark." in str(settings(dev))
    assert "sparkeks.spark." not in str(given)
    assert given["spark.eventLog.rolling.maxFileSize"] == "10m"


@pytest.mark.parametrize("image", [{"cpu": "registry.test/my-spark:3.5.7"}, {"cpu": "etl:1", "sparkVersion": "3.5.7"}])
def test_a_stacks_own_image_has_its_own_spark(stacks, image):
    stack = with_image(stacks["dev"], **image)
    jars = "local:///j/hadoop-aws-3.3.4.jar, local:///j/aws-java-sdk-bundle-1.12.782.jar, local:///j/a_2.12-1.0.0.jar"
    result = reviewed(stack.offline_platform(), f"deps: {{jars: [{jars}]}}")
    assert (codes(result), spec_of(result)["sparkVersion"], spec_of(result)["sparkConf"][PROVIDER]) == (
        [],
        "3.5.7",
        SDK_1,
    )
    assert SDK_1 in str(history.deployment_spec(stack, stack.teams[0], "image", "bucket"))
    on_gpu = reviewed(stack.offline_platform(), "image: '${sparkeks.gpuImage}'")
    assert spec_of(on_gpu)["sparkVersion"] == "4.1.3"


def test_a_job_is_believed_where_nothing_tells_the_version_of_the_stacks_own_image(stacks):
    result = reviewed(with_image(stacks["dev"], cpu="etl:1").offline_platform(), "sparkVersion: 3.5.7")
    assert (codes(result), spec_of(result)["sparkConf"][PROVIDER]) == (["credentials"], SDK_1)


@pytest.mark.parametrize(
    ("spark", "hadoop", "sdk"), [("4.0.4", "3.3.4", "com.amazonaws."), ("3.5.7", "3.4.1", "software.")]
)
def test_completion_follows_the_hadoop_that_the_job_states(dev, spark, hadoop, sdk):
    stated = {"metadata": {"annotations": {"sparkeks/hadoop-version": hadoop}}, "sparkVersion": spark}
    result = reviewed(dev, THEIRS_3_5, stated)
    assert codes(result, "error") == []
    assert spec_of(result)["sparkConf"][PROVIDER].startswith(sdk)


def test_a_finding_about_a_default_says_so(dev):
    small = dev.teams[0].model_copy(update={"quota": dev.teams[0].quota.model_copy(update={"cpu_millicores": 4000})})
    result = reviewed(dev.model_copy(update={"teams": (small,)}), "executor: {instances: null}")
    assert [finding.message.rpartition(" (")[2] for finding in result.findings] == [
        "the job does not set executor.instances, so it has the default)"
    ]


@pytest.mark.parametrize(
    ("code", "lost"),
    [
        ("df.write.mode('overwrite').parquet('/tmp/out')", True),
        ("df.write.format('csv').save(path='out')", True),
        ("df.write.option('path', 'file:///tmp/t').saveAsTable('t')", True),
        ("df.writeStream.option('checkpointLocation', '/tmp/c').start('s3a://b/k')", True),
        ("sc.setCheckpointDir('/tmp/c')", True),
        ("rdd.saveAsTextFile('out')", True),
        ("builder.config('spark.sql.warehouse.dir', 'warehouse')", True),
        ("df.write.parquet('s3://b/k')", False),
        ("df.write.parquet(sys.argv[1])", False),
        ("df.write.saveAsTable('orders')", False),
        ("spark.read.option('path', '/opt/data').parquet('/opt/data')", False),
        ("model.save('/tmp/m'); file.write('text')", False),
        ("print 'not Python 3'", False),
    ],
)
def test_a_script_that_writes_to_a_pods_disk_gets_a_warning_at_that_line(dev, tmp_path, code, lost):
    (tmp_path / "etl.py").write_text(f"import sys\n{code}\n")
    result = review(*load_file(tmp_path / "etl.py").jobs, dev)
    assert [(finding.code, finding.line) for finding in result.findings] == [("local-output", 2)] * lost


def test_a_checkpoint_may_be_on_a_shared_volume_but_not_on_a_pods_disk(dev):
    checkpoint = conf(sql_streaming_checkpointLocation="/efs/checkpoints")
    shared = "volumes: [{name: e, nfs: {server: e, path: /}}], executor: {volumeMounts: [{name: e, mountPath: /efs}]}"
    assert (codes(reviewed(dev, checkpoint)), codes(reviewed(dev, checkpoint, shared))) == (["local-output"], [])
