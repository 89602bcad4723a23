"""The settings that keep writes and engines right. tests/e2e/writes/ shows their effect on real Spark."""

from dataclasses import replace

import pytest

from sparkeks.base import names
from sparkeks.base.names import GUARDED_S3A, S3_CHECKPOINTS
from sparkeks.features.s3a.stack_bucket import CONTAINER_PROVIDER
from sparkeks.jobs.review import review
from sparkeks.model.aws.buckets import CREDENTIALS_PROVIDERS
from sparkeks.model.runtime import RUNTIMES
from tests.jobs.support import RAPIDS, codes, conf, job_of, reviewed, spec_of

BUCKET = "fs.s3a.bucket.sparkeks-dev-not-deployed."
PROVIDER = "aws.credentials.provider"
COMET = "metadata: {annotations: {sparkeks/engine: comet}}"
OWN_STORE = "hadoopConf: {fs.s3a.endpoint: 'http://minio:9000', fs.s3a.access.key: a}"
OWN_3_5 = "image: registry.test/etl:1, sparkVersion: 3.5.7"
CLOUD_PROTOCOL = "org.apache.spark.internal.io.cloud.PathOutputCommitProtocol"


@pytest.fixture(scope="module")
def platform(stacks):
    dev = stacks["dev"]
    return replace(dev, settings=dev.settings.model_copy(update={"runtimes": tuple(RUNTIMES)})).offline_platform()


def settings(platform, *patches):
    return spec_of(reviewed(platform, *patches))["sparkConf"]


def of_bucket(platform, *patches):
    prefix = f"spark.hadoop.{BUCKET}"
    return {key.removeprefix(prefix): v for key, v in settings(platform, *patches).items() if key.startswith(prefix)}


@pytest.mark.parametrize("patches", [(), (OWN_STORE,), (OWN_STORE, COMET)])
def test_the_stacks_bucket_has_its_own_address_and_credentials(platform, patches):
    assert of_bucket(platform, *patches) == {
        "endpoint": "${env.AWS_ENDPOINT_URL:-}",
        "endpoint.region": "us-west-2",
        "path.style.access": "false",
        "connection.ssl.enabled": "true",
        PROVIDER: CREDENTIALS_PROVIDERS[2],
    }


@pytest.mark.parametrize(
    ("endpoint", "applies"),
    [
        ("s3.amazonaws.com", True),
        ("https://s3-fips.us-west-2.amazonaws.com", True),
        ("https://bucket.vpce-1a2b.s3.us-west-2.vpce.amazonaws.com", True),
        ("s3.eu-west-1.amazonaws.com", False),
        ("https://s3.us-west-2.wasabisys.com", False),
    ],
)
def test_a_jobs_endpoint_applies_to_the_stacks_bucket_only_if_it_serves_it(platform, endpoint, applies):
    assert ("endpoint" not in of_bucket(platform, {"hadoopConf": {"fs.s3a.endpoint": endpoint}})) == applies


@pytest.mark.parametrize(
    ("own", "left_alone"),
    [("endpoint", "path.style.access"), (PROVIDER, PROVIDER), ("access.key", PROVIDER), ("assumed.role.arn", PROVIDER)],
)
def test_a_jobs_setting_for_that_very_bucket_wins(platform, own, left_alone):
    assert left_alone not in of_bucket(platform, {"hadoopConf": {BUCKET + own: "theirs"}})


@pytest.mark.parametrize(
    ("patch", "provider"),
    [
        ("sparkVersion: 3.5.7", CREDENTIALS_PROVIDERS[1]),
        (
            conf(hadoop_fs_s3a_aws_credentials_provider="org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"),
            CREDENTIALS_PROVIDERS[2],
        ),
        ("executor: {env: [{name: AWS_ACCESS_KEY_ID, value: a}]}", CONTAINER_PROVIDER),
        ("driver: {envFrom: [{secretRef: {name: minio}}]}", CONTAINER_PROVIDER),
        ("driver: {serviceAccount: with-irsa}", None),
        (f"{OWN_3_5}, hadoopConf: {{fs.s3a.{PROVIDER}: com.amazonaws.auth.DefaultAWSCredentialsProviderChain}}", None),
    ],
)
def test_the_stacks_bucket_gets_the_provider_that_reads_the_pods_role(platform, patch, provider):
    assert of_bucket(platform, patch).get(PROVIDER) == provider


def test_rendering_again_changes_nothing(platform):
    once = reviewed(platform, OWN_STORE).manifest
    assert spec_of(review(job_of(once), platform))["sparkConf"] == once["spec"]["sparkConf"]


@pytest.mark.parametrize(
    ("patch", "adapter"),
    [("", "org.apache.hadoop.fs.s3a.S3A"), ("sparkVersion: 3.5.7", S3_CHECKPOINTS), (OWN_3_5, None)],
)
def test_a_checkpoint_on_s3_gets_an_adapter_that_takes_the_scheme_or_none(platform, patch, adapter):
    given = settings(platform, patch)
    assert given.get("spark.hadoop.fs.AbstractFileSystem.s3.impl") == adapter


def test_both_schemes_are_guarded_only_where_the_image_has_the_class(platform):
    guarded = settings(platform)
    assert [guarded[f"spark.hadoop.fs.{scheme}.impl"] for scheme in ("s3", "s3a")] == [GUARDED_S3A] * 2
    assert GUARDED_S3A not in settings(platform, OWN_3_5).values()


def test_the_guard_stays_where_the_operator_gets_a_stand_in(platform):
    given = settings(platform, "deps: {jars: ['${sparkeks.data}/a.jar']}")
    assert given["spark.executorEnv.SPARKEKS_S3A"] == GUARDED_S3A


@pytest.mark.parametrize(("spark", "protocol"), [("3.5.7", names.COMMIT_PROTOCOL), ("4.1.3", CLOUD_PROTOCOL)])
def test_sparks_cloud_protocol_is_replaced_where_it_loses_rows(platform, spark, protocol):
    result = reviewed(platform, {"sparkVersion": spark}, conf(sql_sources_commitProtocolClass=CLOUD_PROTOCOL))
    assert spec_of(result)["sparkConf"]["spark.sql.sources.commitProtocolClass"] == protocol
    assert ("committer" in codes(result, "note")) == (protocol != CLOUD_PROTOCOL)


@pytest.mark.parametrize(
    ("patch", "converts"),
    [
        ("sparkVersion: 4.1.3", "true"),
        ("sparkVersion: 4.0.4", None),
        ("deps: {packages: ['org.apache.datafusion:comet-spark-spark4.1_2.13:1.1.0']}", None),
    ],
)
def test_comet_takes_over_sparks_parquet_rows_only_from_1_2(platform, patch, converts):
    assert settings(platform, COMET, patch).get("spark.comet.convert.parquet.enabled") == converts


def test_rapids_leaves_inexact_operations_to_the_cpu_unless_the_job_asks(platform):
    given = settings(platform, RAPIDS, conf(rapids_sql_regexp_enabled="true"))
    assert [given[f"spark.rapids.sql.{name}.enabled"] for name in ("incompatibleOps", "regexp")] == ["false", "true"]
