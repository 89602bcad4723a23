package sparkeks.iceberg;

import java.util.Map;
import org.apache.iceberg.aws.AwsClientFactory;
import org.apache.spark.sql.SparkSession;
import software.amazon.awssdk.services.dynamodb.DynamoDbClient;
import software.amazon.awssdk.services.glue.GlueClient;
import software.amazon.awssdk.services.kms.KmsClient;
import software.amazon.awssdk.services.s3.S3AsyncClient;
import software.amazon.awssdk.services.s3.S3Client;
import sparkeks.glue.Clients;

/**
 * Gives Iceberg the folder that takes the place of Glue on the user's own machine. Hadoop reads the
 * files there.
 */
public class FolderClients implements AwsClientFactory {
  private static final long serialVersionUID = 1L;

  @Override
  public void initialize(Map<String, String> properties) {}

  @Override
  public GlueClient glue() {
    return Clients.of(SparkSession.active().sessionState().newHadoopConf());
  }

  @Override
  public S3Client s3() {
    throw absent("S3");
  }

  // Older versions of Iceberg lack this method.
  public S3AsyncClient s3Async() {
    throw absent("S3");
  }

  @Override
  public KmsClient kms() {
    throw absent("KMS");
  }

  @Override
  public DynamoDbClient dynamo() {
    throw absent("DynamoDB");
  }

  private static RuntimeException absent(String service) {
    return new UnsupportedOperationException(
        "sparkeks: the local catalog does not use " + service + ".");
  }
}
