package sparkeks.delta;

import io.delta.storage.S3SingleDriverLogStore;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.util.Arrays;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.s3a.S3AFileSystem;

/**
 * Commits to a Delta table with a conditional put, so that several jobs can write to it at once.
 *
 * <p>Delta's own log store for S3 looks whether a version exists and then writes it, so one of two
 * simultaneous commits is lost without an error.
 */
public class S3LogStore extends S3SingleDriverLogStore {
  /** S3A's switch for stores that refuse the condition. Hadoop itself reads it from 3.4.2. */
  private static final String ENABLED = "fs.s3a.create.conditional.enabled";

  public S3LogStore(Configuration conf) {
    super(conf);
  }

  @Override
  public void write(Path path, Iterator<String> actions, Boolean overwrite, Configuration conf)
      throws IOException {
    if (overwrite
        || !(path.getFileSystem(conf) instanceof S3AFileSystem store)
        || !store.getConf().getBoolean(ENABLED, true)) {
      super.write(path, actions, overwrite, conf);
      return;
    }
    // Some stores other than S3 ignore the condition.
    if (store.exists(path)) {
      throw new FileAlreadyExistsException(path.toString());
    }
    ByteArrayOutputStream lines = new ByteArrayOutputStream();
    actions.forEachRemaining(
        action -> lines.writeBytes((action + "\n").getBytes(StandardCharsets.UTF_8)));
    byte[] commit = lines.toByteArray();
    if (ConditionalPut.create(store, path, commit)) {
      return;
    }
    // A put whose answer was lost is sent again, and then finds its own file.
    try (InputStream stored = store.open(path)) {
      if (!Arrays.equals(stored.readAllBytes(), commit)) {
        throw new FileAlreadyExistsException(path.toString());
      }
    }
  }
}
