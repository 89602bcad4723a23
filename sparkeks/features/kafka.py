"""Spark's Kafka data source, and Amazon MSK's sign-in with IAM."""

from sparkeks.base.findings import Cause
from sparkeks.features.connector import Connector, add_jar, in_both_images, sparks_own
from sparkeks.features.feature import Feature
from sparkeks.model.runtime import Jar, Runtime
from sparkeks.spec.checks import check
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import artifacts
from sparkeks.spec.view import JobView

_NAME, _MSK, _MSK_ARTIFACT = "kafka", "msk", "aws-msk-iam-auth"
_MSK_JAR = Jar("software.amazon.msk", _MSK_ARTIFACT, "2.4.0", connector=_MSK)
# Not every Maven mirror has the token provider in Spark's own patch release.
_TOKEN_PROVIDER = {"4.1": "4.1.1", "4.0": "4.0.0", "3.5": "3.5.7"}
_CLIENTS = {"4.1": "3.9.1", "4.0": "3.9.1", "3.5": "3.4.1"}


def _jar(runtime: Runtime) -> Jar:
    return Jar("org.apache.spark", f"spark-sql-kafka-0-10_{runtime.scala}", runtime.spark, connector=_NAME)


def _jars(runtime: Runtime) -> list[Jar]:
    tokens = f"spark-token-provider-kafka-0-10_{runtime.scala}"
    return [
        _jar(runtime),
        Jar("org.apache.spark", tokens, _TOKEN_PROVIDER[runtime.line], connector=_NAME),
        Jar("org.apache.kafka", "kafka-clients", _CLIENTS[runtime.line], connector=_NAME),
        Jar("org.apache.commons", "commons-pool2", "2.12.1", connector=_NAME),
    ]


CONNECTOR = Connector(name=_NAME, pattern=r"spark-sql-kafka-0-10_.*", jar=_jar, built_for=sparks_own)
MSK_CONNECTOR = Connector(name=_MSK, pattern=_MSK_ARTIFACT, jar=lambda runtime: _MSK_JAR)


def _follow_kafka(draft: Draft) -> None:
    """The sign-in implements interfaces of Kafka's client, so it is loaded along with the job's own."""
    if CONNECTOR.is_replaced(draft) and _MSK_ARTIFACT not in artifacts(draft):
        add_jar(draft, _MSK, f"{_MSK_ARTIFACT}-{in_both_images(draft)[_MSK]}.jar")
        draft.left_out.add(_MSK)


@check
def _client_alone(job: JobView) -> None:
    if CONNECTOR.in_image(job) and not CONNECTOR.is_replaced(job) and (own := artifacts(job).get("kafka-clients")):
        message = f"kafka-clients {own.value} is not used, since the image's Kafka connector has a client of its own"
        job.warn(own.keys, "jar-version", message, "remove it, or add spark-sql-kafka-0-10 too")


# fmt: off
_CAUSES = (
    Cause("kafka-unreachable", "no Kafka broker responded",
          "check kafka.bootstrap.servers and kafka.security.protocol, and that the brokers' security group allows "
          "traffic from the cluster's node subnets",
          ("kafka*TimeoutException: Timed out waiting for a node assignment", "No resolvable bootstrap urls",
           "kafka*TimeoutException: Timeout expired while fetching topic metadata",
           "kafka*TimeoutException: Topic * not present in metadata")),
    Cause("kafka-denied", "Kafka rejected the job's credentials, or denied it access to a topic or consumer group",
          "for MSK, add a policy that allows the kafka-cluster actions to the team's `policies` in the stack file",
          ("kafka.common.errors.SaslAuthenticationException", "kafka.common.errors.*AuthorizationException")),
    Cause("kafka-client", "the Kafka client could not be created",
          "check that the hosts in kafka.bootstrap.servers resolve in the cluster, and the kafka.ssl.* and "
          "kafka.sasl.* options",
          ("Failed to create new KafkaAdminClient", "Failed to construct kafka"), symptom=True),
    Cause("kafka-offsets-lost", "Kafka deleted records before the stream had read them",
          "raise the topic's retention; to skip the lost records, set the source's option failOnDataLoss to false",
          ("Some data may have been lost because they are not available in Kafka", "OffsetOutOfRangeException",
           "offset was changed from*some data may have been missed"), harmless_as_warning=True),
    Cause("kafka-jars-missing", "the Kafka connector is on the class path without the jars that it depends on",
          "remove it from the job to use the one in the stack's image, or add it with --packages instead of --jars",
          ("NoClassDefFoundError: org/apache/kafka/", "NoClassDefFoundError: org/apache/spark/kafka010/",
           "NoClassDefFoundError: org/apache/commons/pool2/")),
)
# fmt: on
FEATURE = Feature(name="Kafka", jars=_jars, used_by=CONNECTOR.in_image, connector=CONNECTOR, causes=_CAUSES)
MSK_FEATURE = Feature(
    name="MSK",
    jars=lambda runtime: [_MSK_JAR],
    used_by=MSK_CONNECTOR.in_image,
    connector=MSK_CONNECTOR,
    complete=_follow_kafka,
)
