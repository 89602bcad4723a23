package sparkeks.formats;

import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.TextInputFormat;

/**
 * Reads text files without their header lines, as Hive and Athena do. Spark passes a table's
 * properties in the JobConf.
 */
public class HeaderInputFormat extends TextInputFormat {
  public static final String LINES = "skip.header.line.count";

  private int lines;

  @Override
  public void configure(JobConf conf) {
    super.configure(conf);
    lines = conf.getInt(LINES, 0);
  }

  /** The first split always holds the first line, but perhaps not the second. */
  @Override
  protected boolean isSplitable(FileSystem files, Path file) {
    return lines <= 1 && super.isSplitable(files, file);
  }

  @Override
  public RecordReader<LongWritable, Text> getRecordReader(
      InputSplit split, JobConf conf, Reporter reporter) throws IOException {
    RecordReader<LongWritable, Text> reader = super.getRecordReader(split, conf, reporter);
    if (((FileSplit) split).getStart() == 0) {
      for (int line = 0; line < lines; line++) {
        reader.next(reader.createKey(), reader.createValue());
      }
    }
    return reader;
  }
}
