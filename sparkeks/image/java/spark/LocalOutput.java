package sparkeks.spark;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.PluginContext;

/**
 * The local file system, which stops an executor from writing rows to a disk that the driver does
 * not share. Spark would report success, and the rows would be lost with the executor's pod.
 */
public class LocalOutput extends LocalFileSystem {
  private static final String ALLOW = "spark.sparkeks.allowLocalOutput";
  // Spark's writers and Delta begin a data file's name in one way, and Iceberg ends it with its
  // format.
  private static final Pattern DATA_FILE = Pattern.compile("part-.*|.*\\.(parquet|orc|avro)");
  // A client of these may not see a new file at once.
  private static final Pattern NETWORK = Pattern.compile("nfs.*|lustre|fuse.*|ceph|cifs|smb.*");

  private static volatile PluginContext executor;

  /** Runs in the driver, whose Hadoop settings go to each task that writes. */
  static void install(SparkContext context) {
    if (!context.isLocal() && !context.conf().getBoolean(ALLOW, false)) {
      context.hadoopConfiguration().setIfUnset("fs.file.impl", LocalOutput.class.getName());
      // An executor may already have made the ordinary one.
      context.hadoopConfiguration().setBoolean("fs.file.impl.disable.cache", true);
    }
  }

  static void runsIn(PluginContext plugin) {
    executor = plugin;
  }

  /** Runs in the driver, to answer an executor. */
  static boolean exists(String file) {
    return new File(file).exists();
  }

  @Override
  public FSDataOutputStream create(
      Path path,
      FsPermission permission,
      boolean overwrite,
      int buffer,
      short replication,
      long block,
      Progressable progress)
      throws IOException {
    FSDataOutputStream stream =
        super.create(path, permission, overwrite, buffer, replication, block, progress);
    if (executor != null
        && DATA_FILE.matcher(path.getName()).matches()
        && !isShared(pathToFile(path))) {
      stream.close();
      throw new IllegalStateException(
          "sparkeks: "
              + path.getParent().toString().replaceFirst("/(_temporary|\\.spark-staging).*", "")
              + " is on each pod's own disk, so the output would be lost with the executors. "
              + "Write to an s3a:// path or a shared volume, or set "
              + ALLOW
              + "=true.");
    }
    return stream;
  }

  private static boolean isShared(File file) throws IOException {
    try {
      return NETWORK.matcher(Files.getFileStore(file.toPath()).type()).matches()
          || (Boolean) executor.ask(file.getAbsolutePath());
    } catch (Exception error) {
      throw new IOException("sparkeks: cannot tell whether the driver sees " + file, error);
    }
  }
}
