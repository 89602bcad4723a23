package sparkeks.glue;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.SerDeInfo;
import org.apache.hadoop.hive.metastore.api.StorageDescriptor;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.ql.io.IOConstants;
import org.apache.hadoop.hive.ql.io.StorageFormatDescriptor;
import org.apache.hadoop.hive.ql.io.StorageFormatFactory;
import org.apache.spark.util.Utils;
import sparkeks.formats.HeaderInputFormat;
import sparkeks.formats.HeaderOutputFormat;
import sparkeks.formats.JsonSerDe;
import sparkeks.formats.Unreadable;

/**
 * Describes the tables of crawlers, Athena and other engines so that Spark reads them as those
 * engines do, or refuses to read them. None of this is written back to Glue.
 */
public final class Formats {
  static final String PROVIDER = "spark.sql.sources.provider";
  static final String TABLE_TYPE = "table_type";
  static final String CLASSIFICATION = "classification";
  static final String TEXT_INPUT = "org.apache.hadoop.mapred.TextInputFormat";
  private static final String TEXT_OUTPUT =
      "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat";
  private static final String TEXT_SERDE = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
  private static final String OPENX_SERDE = "org.openx.data.jsonserde.JsonSerDe";
  private static final Set<String> JSON_SERDES =
      Set.of(OPENX_SERDE, "org.apache.hive.hcatalog.data.JsonSerDe");
  // Files in these formats describe themselves, so an entry that names nothing else is still clear.
  private static final List<String> SELF_DESCRIBING =
      List.of(IOConstants.PARQUET, IOConstants.ORC, IOConstants.AVRO);
  private static final StorageFormatFactory HIVE_FORMATS = new StorageFormatFactory();

  private static final Pattern S3_SCHEME = Pattern.compile("^s3[an]?://");

  private Formats() {}

  public static boolean isIceberg(Map<String, String> parameters) {
    return "iceberg".equalsIgnoreCase(parameters.get(TABLE_TYPE));
  }

  /** Returns the table as Spark must see it. */
  static Table forSpark(Table stored) {
    Table table = stored.deepCopy();
    Map<String, String> parameters = table.getParameters();
    if (isDelta(parameters) && table.getSd().getLocation() != null) {
      parameters.put(PROVIDER, "delta");
      table.getSd().getSerdeInfo().getParameters().putIfAbsent("path", table.getSd().getLocation());
      hideFiles(table.getSd());
    } else if (!Entries.isView(table) && !parameters.containsKey(PROVIDER)) {
      fillIn(table.getSd(), parameters.getOrDefault(CLASSIFICATION, ""));
      substitute(table.getSd(), table);
    }
    Refusals.reason(table).ifPresent(reason -> refuse(table, reason));
    return table;
  }

  /**
   * Completes a partition's descriptor from that of its table, as {@link #forSpark} returned it.
   */
  static void forSpark(StorageDescriptor partition, Table table) {
    StorageDescriptor whole = table.getSd();
    if (partition.getCols().isEmpty()) {
      partition.setCols(whole.deepCopy().getCols());
    }
    if (partition.getSerdeInfo().getSerializationLib() == null) {
      partition.setSerdeInfo(whole.getSerdeInfo().deepCopy());
    }
    if (partition.getInputFormat() == null) {
      partition.setInputFormat(whole.getInputFormat());
    }
    if (partition.getOutputFormat() == null) {
      partition.setOutputFormat(whole.getOutputFormat());
    }
    substitute(partition, table);
    // Hive takes s3:// and s3a:// for two file systems, and a write would then move the partition.
    Matcher scheme = S3_SCHEME.matcher(String.valueOf(whole.getLocation()));
    if (scheme.find() && partition.getLocation() != null) {
      partition.setLocation(
          S3_SCHEME.matcher(partition.getLocation()).replaceFirst(scheme.group()));
    }
  }

  /**
   * Puts back the classes that other engines know, since Hive copies a table's to new partitions
   * and tables.
   */
  static void forGlue(StorageDescriptor storage, String storedSerde) {
    if (storage.getSerdeInfo().isSetParameters()) {
      storage.getSerdeInfo().getParameters().remove(JsonSerDe.FOLDS_MAP_KEYS);
    }
    if (HeaderInputFormat.class.getName().equals(storage.getInputFormat())) {
      storage.setInputFormat(TEXT_INPUT);
    }
    if (HeaderOutputFormat.class.getName().equals(storage.getOutputFormat())) {
      storage.setOutputFormat(TEXT_OUTPUT);
    }
    if (JsonSerDe.class.getName().equals(storage.getSerdeInfo().getSerializationLib())) {
      storage.getSerdeInfo().setSerializationLib(storedSerde == null ? OPENX_SERDE : storedSerde);
    }
  }

  /** Hive reads a setting from the table's parameters, and then from those of its SerDe. */
  static String setting(Table table, String key) {
    return table
        .getParameters()
        .getOrDefault(key, table.getSd().getSerdeInfo().getParameters().getOrDefault(key, ""))
        .trim();
  }

  static boolean skips(Table table, String key) {
    return setting(table, key).matches("0*[1-9][0-9]*");
  }

  private static boolean isDelta(Map<String, String> parameters) {
    return List.of(PROVIDER, TABLE_TYPE, CLASSIFICATION).stream()
        .map(parameters::get)
        .anyMatch("delta"::equalsIgnoreCase);
  }

  private static void fillIn(StorageDescriptor storage, String classification) {
    SerDeInfo serde = storage.getSerdeInfo();
    if (serde.getSerializationLib() != null
        && storage.getInputFormat() != null
        && storage.getOutputFormat() != null) {
      return;
    }
    String clue =
        Optional.ofNullable(serde.getSerializationLib())
            .or(() -> Optional.ofNullable(storage.getInputFormat()))
            .orElse(classification);
    Optional<StorageFormatDescriptor> format =
        SELF_DESCRIBING.stream()
            .filter(clue.toUpperCase(Locale.ROOT)::contains)
            .findFirst()
            .map(HIVE_FORMATS::get);
    if (serde.getSerializationLib() == null) {
      format.ifPresent(known -> serde.setSerializationLib(known.getSerde()));
    }
    if (storage.getInputFormat() == null) {
      storage.setInputFormat(
          format.map(StorageFormatDescriptor::getInputFormat).orElse(TEXT_INPUT));
    }
    if (storage.getOutputFormat() == null) {
      storage.setOutputFormat(
          format.map(StorageFormatDescriptor::getOutputFormat).orElse(TEXT_OUTPUT));
    }
  }

  /** Spark ignores a table's header lines, and has no SerDe for JSON unless the job brings one. */
  private static void substitute(StorageDescriptor storage, Table table) {
    if (skips(table, HeaderInputFormat.LINES) && TEXT_INPUT.equals(storage.getInputFormat())) {
      storage.setInputFormat(HeaderInputFormat.class.getName());
      storage.setOutputFormat(HeaderOutputFormat.class.getName());
    }
    String serde = storage.getSerdeInfo().getSerializationLib();
    if (serde != null && JSON_SERDES.contains(serde) && !Utils.classIsLoadable(serde)) {
      storage.getSerdeInfo().setSerializationLib(JsonSerDe.class.getName());
      storage
          .getSerdeInfo()
          .putToParameters(JsonSerDe.FOLDS_MAP_KEYS, String.valueOf(serde.equals(OPENX_SERDE)));
    }
  }

  /** Spark can list, replace and drop such a table, but it gets no path, and reading it fails. */
  private static void refuse(Table table, String reason) {
    table
        .getParameters()
        .keySet()
        .removeIf(key -> key.startsWith("spark.sql.sources.") || key.equals("storage_handler"));
    table.putToParameters(PROVIDER, Unreadable.class.getName());
    Entries.makeExternal(table);
    table.unsetViewOriginalText();
    table.unsetViewExpandedText();
    String message = "sparkeks: " + table.getDbName() + "." + table.getTableName() + " " + reason;
    table.getSd().getSerdeInfo().setParameters(new HashMap<>(Map.of(Unreadable.REASON, message)));
    hideFiles(table.getSd());
    // A crawler gives a table of another database its name there as its location, which Hive cannot
    // parse.
    if (!String.valueOf(table.getSd().getLocation()).matches("(\\w+:)?/.*")) {
      table.getSd().unsetLocation();
    }
  }

  /** Makes the descriptor that Spark itself gives a table whose files Hive cannot read. */
  private static void hideFiles(StorageDescriptor storage) {
    storage.setCols(
        new ArrayList<>(List.of(new FieldSchema("col", "array<string>", "from deserializer"))));
    storage.setInputFormat("org.apache.hadoop.mapred.SequenceFileInputFormat");
    storage.setOutputFormat("org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat");
    storage.getSerdeInfo().setSerializationLib(TEXT_SERDE);
  }
}
