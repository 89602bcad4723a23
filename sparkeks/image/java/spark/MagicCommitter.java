package sparkeks.spark;

import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.s3a.commit.magic.MagicS3GuardCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;

/**
 * S3A's magic committer, which here cleans up only after its own write.
 *
 * <p>Before Hadoop 3.4, all writes to a folder are staged under its {@code __magic}, and the first
 * to end deletes that with the finished tasks of the others (HADOOP-18797).
 */
final class MagicCommitter extends MagicS3GuardCommitter {
  private static final String SHARED_FOLDER = "__magic";

  MagicCommitter(Path output, TaskAttemptContext context) throws IOException {
    super(output, context);
  }

  @Override
  public void cleanupStagingDirs() {
    Path own = getJobAttemptPath(getJobContext());
    if (own.getParent().getName().equals(SHARED_FOLDER)) {
      StagingFolder.remove(own, getConf());
    } else {
      super.cleanupStagingDirs();
    }
  }
}
