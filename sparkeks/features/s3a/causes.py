"""How S3A and the AWS SDK fail."""

from sparkeks.base.findings import Cause

# fmt: off
CAUSES = (
    Cause("s3-sdk-too-old", "the image's AWS SDK is too old to support EKS Pod Identity",
          "use the stack's image, or upgrade the SDK in yours to at least 2.21.30 (v2) or 1.12.746 (v1)",
          ("AWS_CONTAINER_CREDENTIALS_FULL_URI has an invalid host", "has an invalid host. Host can only be one of",
           "has an invalid host. Host should resolve to a loopback")),
    Cause("s3-scheme", "Spark has no file system for s3:// paths",
          "write s3a:// instead of s3://, or submit the job with `sparkeks submit`, which supports both",
          ('No FileSystem for scheme "s3"', "No FileSystem for scheme: s3", 'No FileSystem for scheme "s3n"')),
    Cause("emr-class", "a setting names a class that exists only on Amazon EMR",
          "remove that setting; sparkeks sets up S3 access, credentials and the committer itself",
          ("ClassNotFoundException*com.amazon.ws.emr.", "ClassNotFoundException*com.amazon.emr.",
           "ClassNotFoundException*EmrOptimized"), harmless_as_warning=True),
    Cause("s3-jars-missing", "the image does not have the S3A jars",
          "use the stack's image, or add hadoop-aws, its AWS SDK bundle and spark-hadoop-cloud to yours",
          ("S3AFileSystem not found", "ClassNotFoundException: org.apache.hadoop.fs.s3a",
           "ClassNotFoundException: Class org.apache.hadoop.fs.s3",
           "ClassNotFoundException: org.apache.spark.internal.io.cloud", 'No FileSystem for scheme "s3a"')),
    Cause("s3-jars-mismatch", "the versions of hadoop-aws, Hadoop and the AWS SDK do not match, or the SDK is missing",
          "use the stack's image and remove hadoop-aws and the SDK from the job's packages; in your own image, use the "
          "hadoop-aws of exactly Spark's Hadoop version, with the SDK and credentials providers of that release",
          ('For input string: "60s"', 'For input string: "30s"', 'For input string: "24h"',
           'For input string: "100M"', 'For input string: "64M"',
           "NoClassDefFoundError: software/amazon/awssdk", "NoClassDefFoundError: com/amazonaws",
           "ClassNotFoundException*software.amazon.awssdk", "ClassNotFoundException*com.amazonaws",
           "NoSuchMethodError: org.apache.hadoop.fs", "NoClassDefFoundError: org/apache/hadoop/fs",
           "NoSuchMethodError: com.amazonaws.", "NoSuchMethodError: software.amazon.awssdk.",
           "does not implement AWSCredentialsProvider", "IllegalAccessError*org.apache.hadoop.fs.s3a",
           "NoSuchMethodError*\tat org.apache.hadoop.fs.s3a")),
    Cause("aws-region-missing", "an AWS client in the job does not know which region to use",
          "set AWS_REGION in the driver and the executors with --env AWS_REGION=REGION, or set "
          "spark.sql.catalog.NAME.client.region for a catalog's own client; S3A's region setting reaches neither",
          ("Unable to load region from", "Unable to find a region via the region provider chain", "NoRegionError",
           "You must specify a region")),
    Cause("s3-region", "the bucket is in a different region than the one that the job sent its request to",
          "remove fs.s3a.endpoint and fs.s3a.endpoint.region from the job, and set `region` in the bucket's entry "
          "under the team's `buckets` in the stack file",
          ("AWSRedirectException", "PermanentRedirect", "The authorization header is malformed",
           "AuthorizationHeaderMalformed", "must be addressed using the specified endpoint",
           "The bucket is in this region", "S3*Status Code: 301", "IllegalLocationConstraintException")),
    Cause("kms-denied", "the data is encrypted with a KMS key that the team's IAM role cannot use",
          "set the key's ARN as `kmsKey` in the bucket's entry under the team's `buckets` in the stack file "
          "(storage.kmsKey for the stack's own bucket) and run `pulumi up`; the key must be enabled, and its key "
          "policy must allow the role",
          ("not authorized to perform: kms:", "KMS.AccessDeniedException", "KMS.NotFoundException",
           "KMS.DisabledException", "KMS.KMSInvalidStateException", "The ciphertext refers to a customer master key")),
    Cause("s3-signature", "S3 rejected the signature of the job's request",
          "remove access keys, fs.s3a.endpoint and fs.s3a.signing-algorithm from the job, and use the stack's image "
          "with s3a:// paths",
          ("SignatureDoesNotMatch", "The request signature we calculated does not match",
           "require AWS Signature Version 4", "Please use AWS4-HMAC-SHA256")),
    Cause("s3-credentials", "the pod has no valid AWS credentials",
          "remove serviceAccount, access keys and fs.s3a.aws.credentials.provider from the job, so that it uses the "
          "team's IAM role; if the node had only just started, run the job again",
          ("NoAuthWithAWSException", "NoAwsCredentialsException", "No AWS Credentials provided",
           "Unable to load credentials from", "Unable to load AWS credentials",
           "Cannot fetch credentials from container", "Unable to locate credentials", "InvalidAccessKeyId",
           "The provided token has expired", "CredentialsProvider constructor exception",
           "The security token included in the request is", "AWS Access Key Id you provided does not exist",
           "Not authorized to perform sts:AssumeRoleWithWebIdentity")),
    Cause("s3-throttled", "S3 is throttling the job for sending too many requests to one prefix",
          "write fewer files with coalesce or repartition, use fewer executors, or spread the data over more "
          "prefixes; to retry for longer, raise spark.hadoop.fs.s3a.retry.throttle.limit above its default of 20",
          ("Please reduce your request rate", "AWSServiceThrottledException", "Slow Down", "S3*Status Code: 503",
           "Error Code: SlowDown", "An error occurred (SlowDown)")),
    Cause("s3-connection-pool", "all connections in the S3 client's pool are in use",
          "enlarge the pool with --conf spark.hadoop.fs.s3a.connection.maximum=1000, or for a catalog's own client "
          "with spark.sql.catalog.NAME.http-client.apache.max-connections; close every stream that your code opens",
          ("Timeout waiting for connection from pool", "Acquire operation took longer than the configured maximum")),
    Cause("s3-client-closed", "the job used an S3 client that had already been closed",
          "do not close a FileSystem or an AWS client that other code shares; if a library does, set "
          "spark.hadoop.fs.s3a.impl.disable.cache=true",
          ("Connection pool shut down", "FileSystem is closed!")),
    Cause("s3-denied", "the team's IAM role lacks permission for this S3 path",
          "use a path under ${sparkeks.data}, or add the bucket to the team's `buckets` in the stack file, with "
          "`access: write` to write to it and `kmsKey` if it is encrypted with a KMS key",
          ("AccessDeniedException: s3", "Service: S3*Status Code: 403", "Service: Amazon S3*Status Code: 403",
           "not authorized to perform: s3:", "An error occurred (AccessDenied) when calling the *Object",
           "An error occurred (403) when calling the HeadObject")),
    Cause("s3-no-bucket", "the S3 bucket does not exist",
          "correct the bucket's name",
          ("NoSuchBucket", "UnknownStoreException", "The specified bucket does not exist")),
    Cause("s3-dynamic-overwrite", "the S3A committers do not support dynamic partition overwrite",
          "use the stack's image, and remove spark.sql.sources.commitProtocolClass from the job",
          ("does not support dynamicPartitionOverwrite",)),
    Cause("s3-bad-request", "S3 rejected a request without a reason, most often for a wrong region or expired keys",
          "remove access keys, fs.s3a.endpoint and fs.s3a.endpoint.region from the job, and set `region` in the "
          "bucket's entry under the team's `buckets` in the stack file",
          ("AWSBadRequestException", "S3*Status Code: 400"), symptom=True),
)
# fmt: on
