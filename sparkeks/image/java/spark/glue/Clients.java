package sparkeks.glue;

import java.net.URI;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import software.amazon.awssdk.awscore.retry.AwsRetryStrategy;
import software.amazon.awssdk.core.SdkField;
import software.amazon.awssdk.core.SdkPojo;
import software.amazon.awssdk.core.SdkRequest;
import software.amazon.awssdk.core.interceptor.Context;
import software.amazon.awssdk.core.interceptor.ExecutionAttributes;
import software.amazon.awssdk.core.interceptor.ExecutionInterceptor;
import software.amazon.awssdk.http.apache.ApacheHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.retries.api.RetryStrategy;
import software.amazon.awssdk.services.glue.GlueClient;
import software.amazon.awssdk.services.glue.GlueClientBuilder;
import software.amazon.awssdk.services.glue.model.OperationTimeoutException;

/** Makes the Glue client that a job's Hadoop settings describe. All threads share it. */
public final class Clients {
  // These three have the names that EMR's Glue client reads.
  public static final String REGION = "aws.region";
  public static final String ENDPOINT = "aws.glue.endpoint";
  public static final String CATALOG_ID = "hive.metastore.glue.catalogid";

  /** A folder that takes the place of Glue, for a job on the user's own machine. */
  public static final String FOLDER = "sparkeks.glue.folder";

  /** The databases that the stack file gives the team. */
  public static final String DATABASES = "sparkeks.glue.databases";

  // Glue's rate limits are shared by the whole account. This many attempts wait for about a minute.
  private static final int ATTEMPTS = 10;
  private static final Map<List<String>, GlueClient> CLIENTS = new ConcurrentHashMap<>();

  private Clients() {}

  public static GlueClient of(Configuration conf) {
    if (conf.get(FOLDER) != null) {
      return new FolderGlue(Paths.get(conf.get(FOLDER)), databases(conf));
    }
    List<String> settings =
        Arrays.asList(conf.get(REGION), conf.get(ENDPOINT), conf.get(CATALOG_ID));
    return CLIENTS.computeIfAbsent(settings, key -> connect(key.get(0), key.get(1), key.get(2)));
  }

  static List<String> databases(Configuration conf) {
    return List.of(conf.getTrimmedStrings(DATABASES));
  }

  private static GlueClient connect(String region, String endpoint, String catalogId) {
    RetryStrategy retries =
        AwsRetryStrategy.standardRetryStrategy().toBuilder()
            .maxAttempts(ATTEMPTS)
            .circuitBreakerEnabled(false)
            .retryOnException(OperationTimeoutException.class)
            .build();
    GlueClientBuilder builder = GlueClient.builder().httpClientBuilder(ApacheHttpClient.builder());
    builder.overrideConfiguration(
        overrides ->
            overrides.retryStrategy(retries).addExecutionInterceptor(new InCatalog(catalogId)));
    if (region != null) {
      builder.region(Region.of(region));
    }
    if (endpoint != null) {
      builder.endpointOverride(URI.create(endpoint));
    }
    return builder.build();
  }

  /** Sends every request to another account's catalog, if the job names one. */
  private record InCatalog(String id) implements ExecutionInterceptor {
    @Override
    public SdkRequest modifyRequest(Context.ModifyRequest context, ExecutionAttributes attributes) {
      SdkRequest.Builder request = context.request().toBuilder();
      for (SdkField<?> field : ((SdkPojo) request).sdkFields()) {
        if (field.memberName().equals("CatalogId")) {
          field.set(request, id);
        }
      }
      return request.build();
    }
  }
}
