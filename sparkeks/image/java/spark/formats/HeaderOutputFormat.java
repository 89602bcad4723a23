package sparkeks.formats;

import java.io.IOException;
import java.util.Properties;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.ql.exec.FileSinkOperator.RecordWriter;
import org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat;
import org.apache.hadoop.hive.serde2.lazy.LazyUtils;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.Progressable;

/**
 * Starts each text file with the header lines that its readers skip. Without them, those would skip
 * rows.
 */
public class HeaderOutputFormat<K extends WritableComparable<K>, V extends Writable>
    extends HiveIgnoreKeyTextOutputFormat<K, V> {
  private static final byte HIVES_DELIMITER = 1;

  @Override
  public RecordWriter getHiveRecordWriter(
      JobConf conf,
      Path file,
      Class<? extends Writable> values,
      boolean compressed,
      Properties table,
      Progressable progress)
      throws IOException {
    RecordWriter writer =
        super.getHiveRecordWriter(conf, file, values, compressed, table, progress);
    String delimiter = table.getProperty("separatorChar", table.getProperty("field.delim"));
    boolean isCsv = table.getProperty("serialization.lib", "").contains("CSV");
    char separator = (char) LazyUtils.getByte(delimiter, isCsv ? (byte) ',' : HIVES_DELIMITER);
    Text header = new Text(table.getProperty("columns", "").replace(',', separator));
    int lines = Integer.parseInt(table.getProperty(HeaderInputFormat.LINES, "0").trim());
    for (int line = 0; line < lines; line++) {
      writer.write(header);
    }
    return writer;
  }
}
