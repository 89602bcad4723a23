package sparkeks.delta;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.s3a.S3AFileSystem;
import org.apache.hadoop.fs.s3a.WriteOperationHelper;
import org.apache.hadoop.fs.store.audit.AuditSpan;
import org.apache.hadoop.util.VersionInfo;
import org.apache.hadoop.util.VersionUtil;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.PutObjectRequest;
import software.amazon.awssdk.services.s3.model.S3Exception;

/**
 * Puts an object unless it exists. S3A builds the request and lends its client, so the bucket's
 * credentials, endpoint, encryption and retries apply.
 *
 * <p>Hadoop 3.3 uses the first AWS SDK and 3.4 the second. One source must compile against both, so
 * the methods that differ are called by name.
 */
final class ConditionalPut {
  private static final int CONFLICT = 409;
  private static final int PRECONDITION_FAILED = 412;
  private static final String REASON = "conditional put";
  private static final boolean HAS_FIRST_SDK =
      VersionUtil.compareVersions(VersionInfo.getVersion(), "3.4.0") < 0;

  private ConditionalPut() {}

  /** Returns false if the object exists. */
  static boolean create(S3AFileSystem store, Path path, byte[] content) throws IOException {
    String key = store.pathToKey(path);
    try (AuditSpan span = store.createSpan("op_create", key, null)) {
      WriteOperationHelper writes = store.getWriteOperationHelper();
      // This also repeats a put that S3 refuses with 409 because another is under way.
      return writes.retry(
          REASON,
          path.toString(),
          true,
          () ->
              HAS_FIRST_SDK
                  ? withFirstSdk(store, key, content)
                  : withSecondSdk(store, key, content));
    }
  }

  private static boolean withFirstSdk(S3AFileSystem store, String key, byte[] content) {
    Object requests = store.getRequestFactory();
    Object metadata = call(requests, "newObjectMetadata", (long) content.length);
    Object request =
        call(requests, "newPutObjectRequest", key, metadata, new ByteArrayInputStream(content));
    call(request, "putCustomRequestHeader", "If-None-Match", "*");
    try {
      // The public accessor logs a warning at each call.
      call(call(store, "getAmazonS3Client"), "putObject", request);
      return true;
    } catch (RuntimeException error) {
      if (error.getClass().getSimpleName().equals("AmazonS3Exception")
          && call(error, "getStatusCode").equals(PRECONDITION_FAILED)) {
        return false;
      }
      throw error;
    }
  }

  private static boolean withSecondSdk(S3AFileSystem store, String key, byte[] content)
      throws IOException {
    Object requests = store.getRequestFactory();
    PutObjectRequest.Builder request =
        (PutObjectRequest.Builder)
            call(requests, "newPutObjectRequestBuilder", key, null, (long) content.length, false);
    S3Client client = (S3Client) call(call(store, "getS3AInternals"), "getAmazonS3Client", REASON);
    try {
      client.putObject(request.ifNoneMatch("*").build(), RequestBody.fromBytes(content));
      return true;
    } catch (S3Exception error) {
      if (error.statusCode() == PRECONDITION_FAILED) {
        return false;
      }
      if (error.statusCode() == CONFLICT) {
        // S3A would take this status for a bad request, but it retries a plain IOException.
        throw new IOException("Another put of " + key + " is under way", error);
      }
      throw error;
    }
  }

  private static Object call(Object target, String method, Object... arguments) {
    try {
      return MethodUtils.invokeMethod(target, true, method, arguments);
    } catch (InvocationTargetException error) {
      // S3A decides by the SDK's own exception whether to retry.
      throw error.getCause() instanceof RuntimeException cause
          ? cause
          : new IllegalStateException(error.getCause());
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException("Cannot call S3A's method " + method, error);
    }
  }
}
