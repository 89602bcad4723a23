package sparkeks.spark;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.PathOutputCommitter;

/**
 * Keeps the writes of Hadoop's classic committer, or of a subclass, apart.
 *
 * <p>Left alone, every write to a folder is staged in its {@code _temporary/0}. The first to end
 * commits the finished tasks of the others, and deletes the rest.
 */
final class ClassicCommitter extends PathOutputCommitter {
  private final FileOutputCommitter committer;

  /** Takes a committer that was created after {@link #configure}. */
  ClassicCommitter(FileOutputCommitter committer, TaskAttemptContext context) throws IOException {
    super(committer.getOutputPath(), context);
    this.committer = committer;
  }

  /** The committer names its staging folder after the application attempt, which is a number. */
  static void configure(Configuration conf, String writeId) {
    conf.setInt(MRJobConfig.APPLICATION_ATTEMPT_ID, writeId.hashCode() & Integer.MAX_VALUE);
    conf.setBoolean(FileOutputCommitter.FILEOUTPUTCOMMITTER_CLEANUP_SKIPPED, true);
  }

  @Override
  public Path getOutputPath() {
    return committer.getOutputPath();
  }

  @Override
  public Path getWorkPath() throws IOException {
    return committer.getWorkPath();
  }

  @Override
  public void setupJob(JobContext context) throws IOException {
    committer.setupJob(context);
  }

  @Override
  public void commitJob(JobContext context) throws IOException {
    committer.commitJob(context);
    StagingFolder.remove(committer.getJobAttemptPath(context), context.getConfiguration());
  }

  /** The committer's own method deletes all of {@code _temporary}, whatever the settings say. */
  @Override
  public void abortJob(JobContext context, JobStatus.State state) {
    StagingFolder.remove(committer.getJobAttemptPath(context), context.getConfiguration());
  }

  @Override
  public void setupTask(TaskAttemptContext context) throws IOException {
    committer.setupTask(context);
  }

  @Override
  public boolean needsTaskCommit(TaskAttemptContext context) throws IOException {
    return committer.needsTaskCommit(context);
  }

  @Override
  public void commitTask(TaskAttemptContext context) throws IOException {
    committer.commitTask(context);
  }

  @Override
  public void abortTask(TaskAttemptContext context) throws IOException {
    committer.abortTask(context);
  }
}
