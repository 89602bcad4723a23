package sparkeks.spark;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Arrays;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.s3a.commit.magic.MagicS3GuardCommitter;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.PathOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.PathOutputCommitterFactory;
import org.apache.spark.internal.io.FileNameSpec;
import org.apache.spark.sql.execution.datasources.SQLHadoopMapReduceCommitProtocol;
import scala.Option;

/**
 * Chooses a committer for each write, and gives it a staging folder that no other write shares.
 *
 * <p>On S3 that is the magic committer, which renames nothing. It cannot overwrite single
 * partitions, and a job may ask for that in its code, so such a write gets Hadoop's classic
 * committer. Other file systems get what Spark would give them.
 */
public class CommitProtocol extends SQLHadoopMapReduceCommitProtocol {
  private static final long serialVersionUID = 1L;
  private static final String COMMITTER_NAME = "fs.s3a.committer.name";
  private static final String COMMITTER_CLASS = "spark.sql.sources.outputCommitterClass";
  private static final String PARQUET = "org.apache.parquet.hadoop.ParquetOutputCommitter";
  private static final String BINDING =
      "org.apache.spark.internal.io.cloud.BindingParquetOutputCommitter";

  private final String writeId;
  private final String output;
  private final boolean overwritesPartitions;
  private transient OutputCommitter chosen;

  public CommitProtocol(String jobId, String path, boolean dynamicPartitionOverwrite) {
    super(jobId, path, dynamicPartitionOverwrite);
    writeId = jobId;
    output = path;
    overwritesPartitions = dynamicPartitionOverwrite;
  }

  @Override
  public OutputCommitter setupCommitter(TaskAttemptContext context) {
    try {
      chosen = choose(context);
      // A dynamic overwrite has a staging folder of its own already.
      if (chosen instanceof FileOutputCommitter && output != null && !overwritesPartitions) {
        ClassicCommitter.configure(context.getConfiguration(), writeId);
        chosen = new ClassicCommitter((FileOutputCommitter) choose(context), context);
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    return chosen;
  }

  private OutputCommitter choose(TaskAttemptContext context) throws IOException {
    Configuration conf = context.getConfiguration();
    boolean bindsToFactory = BINDING.equals(conf.get(COMMITTER_CLASS));
    if (!bindsToFactory && (!isOnS3(conf) || needsOwnCommitter(conf))) {
      return super.setupCommitter(context);
    }
    if (overwritesPartitions) {
      return new FileOutputCommitter(stagingDir(), context);
    }
    if (isHadoopsDefault(conf, COMMITTER_NAME)) {
      conf.set(COMMITTER_NAME, "magic");
    }
    // Where Spark gives no id, S3A would take one that is the same for all writes of a second.
    conf.set("fs.s3a.committer.uuid", writeId);
    OutputCommitter named = PathOutputCommitterFactory.createCommitter(new Path(output), context);
    return named instanceof MagicS3GuardCommitter
        ? new MagicCommitter(new Path(output), context)
        : named;
  }

  @Override
  public void setupJob(JobContext context) {
    if (output != null) {
      TeamFolders.refuseHiveWrite(new Path(output), context.getConfiguration());
    }
    super.setupJob(context);
  }

  @Override
  public boolean deleteWithJob(FileSystem store, Path path, boolean recursive) {
    TeamFolders.refuseOverwrite(path, store.getConf());
    return super.deleteWithJob(store, path, recursive);
  }

  /** Spark's own method knows the work folder of the classic committer only. */
  @Override
  public String newTaskTempFile(TaskAttemptContext context, Option<String> dir, FileNameSpec spec) {
    if (chosen instanceof FileOutputCommitter || !(chosen instanceof PathOutputCommitter)) {
      return super.newTaskTempFile(context, dir, spec);
    }
    try {
      Path work = ((PathOutputCommitter) chosen).getWorkPath();
      Path folder = dir.isDefined() ? new Path(work, dir.get()) : work;
      return new Path(folder, getFilename(context, spec)).toString();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** Spark clears and fills a custom partition location only after it has committed the others. */
  @Override
  public String newTaskTempFileAbsPath(TaskAttemptContext context, String dir, FileNameSpec spec) {
    URI table = new Path(output).toUri();
    Path partition = new Path(dir);
    if (table.getScheme() != null
        && table.getScheme().startsWith("s3")
        && !Objects.equals(table.getAuthority(), partition.toUri().getAuthority())) {
      throw new IllegalArgumentException(
          "sparkeks: the partition "
              + dir
              + " is not in the bucket of its table, and Spark cannot move files between buckets."
              + " Write to the partition's path instead.");
    }
    if (overwritesPartitions) {
      TeamFolders.refuseOverwrite(partition, context.getConfiguration());
    }
    return super.newTaskTempFileAbsPath(context, dir, spec);
  }

  private boolean isOnS3(Configuration conf) throws IOException {
    return output != null
        && new Path(output).getFileSystem(conf) instanceof org.apache.hadoop.fs.s3a.S3AFileSystem;
  }

  /** A committer that the job names, or Parquet's own where it has summary files to write. */
  private static boolean needsOwnCommitter(Configuration conf) {
    return !conf.get(COMMITTER_CLASS, PARQUET).equals(PARQUET)
        || !conf.get("parquet.summary.metadata.level", "NONE").equalsIgnoreCase("NONE");
  }

  private static boolean isHadoopsDefault(Configuration conf, String key) {
    String[] sources = conf.getPropertySources(key);
    return sources == null || Arrays.equals(sources, new String[] {"core-default.xml"});
  }
}
