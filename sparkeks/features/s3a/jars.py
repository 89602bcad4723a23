"""S3A and the AWS SDK, which Iceberg and MSK's sign-in use too."""

from sparkeks.model.runtime import Jar, Runtime

SDK_GROUP, _SDK_VERSION = "software.amazon.awssdk", "2.59.7"
# Hadoop 3.3's own choice, 1.12.262, is older than Pod Identity.
_FIRST_SDK_VERSION = "1.12.797"
# Not every Maven mirror has this module in Spark's own patch release.
_HADOOP_CLOUD = {"4.1": "4.1.3", "4.0": "4.0.2", "3.5": "3.5.7"}
_ACCELERATOR = {"4.1": "1.3.0"}
# The SDK's bundle weighs 20 times as much as these modules, and clashes with what Iceberg is built against.
SERVICES = ("dynamodb", "glue", "kms", "s3", "secretsmanager", "sso", "ssooidc", "sts")
# What those need, by their POMs, but for Netty, SLF4J and HttpClient 4, which Spark has.
_SHARED = """
    annotations apache-client apache5-client arns auth aws-core aws-json-protocol aws-query-protocol aws-xml-protocol
    checksums checksums-spi crt-core endpoints-spi eventstream http-auth http-auth-aws http-auth-aws-eventstream
    http-auth-spi http-client-spi identity-spi json-utils metrics-spi netty-nio-client profiles protocol-core regions
    retries retries-spi s3-transfer-manager sdk-core third-party-jackson-core utils utils-lite
"""
_FIRST_SDK = ("jmespath-java", *(f"aws-java-sdk-{part}" for part in ("core", "dynamodb", "kms", "s3", "sts")))


def jars(runtime: Runtime) -> list[Jar]:
    found = [
        Jar("org.apache.hadoop", "hadoop-aws", str(runtime.hadoop)),
        Jar("org.apache.spark", f"spark-hadoop-cloud_{runtime.scala}", _HADOOP_CLOUD[runtime.line]),
        *(Jar(SDK_GROUP, module, _SDK_VERSION) for module in (*SERVICES, *_SHARED.split())),
        Jar("org.apache.httpcomponents.client5", "httpclient5", "5.6.4"),
        *(Jar("org.apache.httpcomponents.core5", name, "5.4.3") for name in ("httpcore5", "httpcore5-h2")),
        Jar("org.reactivestreams", "reactive-streams", "1.0.4"),
    ]
    if runtime.sdk_generation == 1:
        found += [Jar("com.amazonaws", module, _FIRST_SDK_VERSION) for module in _FIRST_SDK]
    if accelerator := _ACCELERATOR.get(runtime.line):
        found.append(Jar("software.amazon.s3.analyticsaccelerator", "analyticsaccelerator-s3", accelerator))
    return found
