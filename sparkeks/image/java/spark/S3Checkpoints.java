package sparkeks.spark;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.DelegateToFileSystem;

/**
 * Serves s3:// to Hadoop's FileContext, through which streams write their checkpoints. Before
 * Hadoop 3.4, S3A's own adapter accepts only s3a://.
 */
public class S3Checkpoints extends DelegateToFileSystem {
  public S3Checkpoints(URI bucket, Configuration conf) throws IOException, URISyntaxException {
    super(bucket, new S3AFileSystem(), conf, bucket.getScheme(), false);
  }
}
