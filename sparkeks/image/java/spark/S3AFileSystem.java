package sparkeks.spark;

import java.io.IOException;
import java.net.URI;
import java.util.Set;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * S3A for both s3:// and s3a://. It also guards the team's shared folders against writers that do
 * not use the commit protocol, such as MLlib's.
 */
public class S3AFileSystem extends org.apache.hadoop.fs.s3a.S3AFileSystem {
  private static final Set<String> SCHEMES = Set.of("s3", "s3a");

  /** Spark uses a table's file system for its partitions, which may have the other scheme. */
  @Override
  public void checkPath(Path path) {
    URI given = path.toUri();
    boolean isSameBucket =
        given.getScheme() != null
            && SCHEMES.contains(given.getScheme())
            && getUri().getAuthority().equals(given.getAuthority());
    if (!isSameBucket) {
      super.checkPath(path);
    }
  }

  @Override
  public boolean delete(Path path, boolean recursive) throws IOException {
    // DROP DATABASE deletes a database's folder, and means to.
    if (recursive && !path.getName().endsWith(".db")) {
      TeamFolders.refuseOverwrite(makeQualified(path), getConf());
    }
    return super.delete(path, recursive);
  }

  /** A Delta table takes all files under its folder for its own, and VACUUM would delete them. */
  @Override
  public boolean mkdirs(Path path, FsPermission permission) throws IOException {
    for (Path folder = path; folder != null; folder = folder.getParent()) {
      if (folder.getName().equals("_delta_log") && !exists(folder)) {
        TeamFolders.refuseOverwrite(makeQualified(folder).getParent(), getConf());
      }
    }
    return super.mkdirs(path, permission);
  }
}
