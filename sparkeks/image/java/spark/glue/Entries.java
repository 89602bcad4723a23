package sparkeks.glue;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.hadoop.hive.metastore.TableType;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.Order;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.SerDeInfo;
import org.apache.hadoop.hive.metastore.api.SkewedInfo;
import org.apache.hadoop.hive.metastore.api.StorageDescriptor;
import org.apache.hadoop.hive.metastore.api.Table;
import software.amazon.awssdk.services.glue.model.Column;
import software.amazon.awssdk.services.glue.model.PartitionInput;
import software.amazon.awssdk.services.glue.model.TableInput;

/**
 * Converts between Glue's entries and Hive's objects, field by field. Any field of an entry may be
 * absent.
 */
final class Entries {
  static final String EXTERNAL = "EXTERNAL";
  private static final int LONGEST_COMMENT = 255;

  private Entries() {}

  static Table toHive(String database, software.amazon.awssdk.services.glue.model.Table entry) {
    Table table = new Table();
    table.setDbName(database);
    table.setTableName(entry.name());
    table.setOwner(entry.owner());
    table.setCreateTime(seconds(entry.createTime()));
    table.setLastAccessTime(seconds(entry.lastAccessTime()));
    table.setRetention(entry.retention() == null ? 0 : entry.retention());
    table.setSd(toHive(entry.storageDescriptor()));
    table.setPartitionKeys(fields(entry.partitionKeys()));
    table.setParameters(copy(entry.parameters()));
    if (TableType.VIRTUAL_VIEW.name().equals(entry.tableType())) {
      table.setTableType(entry.tableType());
      table.setViewOriginalText(entry.viewOriginalText());
      table.setViewExpandedText(entry.viewExpandedText());
    } else if (TableType.MANAGED_TABLE.name().equals(entry.tableType()) && !isExternal(table)) {
      table.setTableType(entry.tableType());
    } else {
      makeExternal(table);
    }
    return table;
  }

  /**
   * Hive deletes a dropped table's files unless it has this parameter, which crawlers leave out.
   */
  static void makeExternal(Table table) {
    table.setTableType(TableType.EXTERNAL_TABLE.name());
    table.putToParameters(EXTERNAL, "TRUE");
  }

  static boolean isExternal(Table table) {
    return "TRUE".equalsIgnoreCase(table.getParameters().get(EXTERNAL));
  }

  static boolean isView(Table table) {
    return TableType.VIRTUAL_VIEW.name().equals(table.getTableType());
  }

  static TableInput toGlue(Table table) {
    TableType type = isExternal(table) ? TableType.EXTERNAL_TABLE : TableType.MANAGED_TABLE;
    return TableInput.builder()
        .name(table.getTableName().toLowerCase(Locale.ROOT))
        .owner(orNull(table.getOwner()))
        .retention(table.getRetention())
        .storageDescriptor(toGlue(table.getSd()))
        .partitionKeys(columns(table.getPartitionKeys()))
        .parameters(copy(table.getParameters()))
        .tableType(isView(table) ? table.getTableType() : type.name())
        .viewOriginalText(table.getViewOriginalText())
        .viewExpandedText(table.getViewExpandedText())
        .build();
  }

  static Partition toHive(
      TableName table, software.amazon.awssdk.services.glue.model.Partition entry) {
    return new Partition(
        new ArrayList<>(entry.values()),
        table.database(),
        table.table(),
        seconds(entry.creationTime()),
        seconds(entry.lastAccessTime()),
        toHive(entry.storageDescriptor()),
        copy(entry.parameters()));
  }

  static PartitionInput toGlue(Partition partition) {
    return PartitionInput.builder()
        .values(partition.getValues())
        .storageDescriptor(toGlue(partition.getSd()))
        .parameters(copy(partition.getParameters()))
        .build();
  }

  private static StorageDescriptor toHive(
      software.amazon.awssdk.services.glue.model.StorageDescriptor given) {
    var entry =
        given != null
            ? given
            : software.amazon.awssdk.services.glue.model.StorageDescriptor.builder().build();
    StorageDescriptor storage = new StorageDescriptor();
    storage.setCols(fields(entry.columns()));
    storage.setLocation(orNull(entry.location()));
    storage.setInputFormat(orNull(entry.inputFormat()));
    storage.setOutputFormat(orNull(entry.outputFormat()));
    storage.setCompressed(Boolean.TRUE.equals(entry.compressed()));
    // Spark refuses a table that has buckets and no columns for them.
    storage.setNumBuckets(
        entry.bucketColumns().isEmpty() || entry.numberOfBuckets() == null
            ? -1
            : entry.numberOfBuckets());
    storage.setBucketCols(new ArrayList<>(entry.bucketColumns()));
    storage.setSortCols(new ArrayList<>());
    entry
        .sortColumns()
        .forEach(order -> storage.addToSortCols(new Order(order.column(), order.sortOrder())));
    storage.setParameters(copy(entry.parameters()));
    storage.setSkewedInfo(new SkewedInfo(new ArrayList<>(), new ArrayList<>(), new HashMap<>()));
    var serde = entry.serdeInfo();
    storage.setSerdeInfo(
        serde == null
            ? new SerDeInfo(null, null, new HashMap<>())
            : new SerDeInfo(
                serde.name(), orNull(serde.serializationLibrary()), copy(serde.parameters())));
    return storage;
  }

  private static software.amazon.awssdk.services.glue.model.StorageDescriptor toGlue(
      StorageDescriptor storage) {
    SerDeInfo serde = storage.getSerdeInfo();
    var orders =
        orEmpty(storage.getSortCols()).stream()
            .map(
                order ->
                    software.amazon.awssdk.services.glue.model.Order.builder()
                        .column(order.getCol())
                        .sortOrder(order.getOrder())
                        .build());
    return software.amazon.awssdk.services.glue.model.StorageDescriptor.builder()
        .columns(columns(storage.getCols()))
        .location(storage.getLocation())
        .inputFormat(storage.getInputFormat())
        .outputFormat(storage.getOutputFormat())
        .compressed(storage.isCompressed())
        .numberOfBuckets(storage.getNumBuckets())
        .bucketColumns(orEmpty(storage.getBucketCols()))
        .sortColumns(orders.toList())
        .parameters(copy(storage.getParameters()))
        .serdeInfo(
            info ->
                info.name(orNull(serde.getName()))
                    .serializationLibrary(serde.getSerializationLib())
                    .parameters(copy(serde.getParameters())))
        .build();
  }

  private static List<FieldSchema> fields(List<Column> columns) {
    List<FieldSchema> fields = new ArrayList<>();
    columns.forEach(
        column ->
            fields.add(new FieldSchema(column.name(), hiveType(column.type()), column.comment())));
    return fields;
  }

  /** Glue takes any text for a type, and Hive's SerDes only its own spelling. */
  private static String hiveType(String type) {
    if (isBlank(type)) {
      return "string";
    }
    String spelled = type.contains("<") ? type : type.toLowerCase(Locale.ROOT).replace(" ", "");
    return Map.of("integer", "int", "long", "bigint").getOrDefault(spelled, spelled);
  }

  /** Spark keeps each column's exact name and whole comment in the table's parameters. */
  static List<Column> columns(List<FieldSchema> fields) {
    return orEmpty(fields).stream()
        .map(
            field ->
                Column.builder()
                    .name(field.getName().toLowerCase(Locale.ROOT))
                    .type(field.getType())
                    .comment(field.getComment() == null ? null : shortLine(field.getComment()))
                    .build())
        .toList();
  }

  private static String shortLine(String text) {
    String line = text.replaceAll("\\p{Cntrl}", " ");
    int length = Math.min(LONGEST_COMMENT, line.codePointCount(0, line.length()));
    return line.substring(0, line.offsetByCodePoints(0, length));
  }

  static Map<String, String> copy(Map<String, String> parameters) {
    Map<String, String> copy = parameters == null ? new HashMap<>() : new HashMap<>(parameters);
    copy.values().removeIf(value -> value == null);
    return copy;
  }

  static boolean isBlank(String text) {
    return text == null || text.isBlank();
  }

  private static String orNull(String text) {
    return isBlank(text) ? null : text;
  }

  private static <T> List<T> orEmpty(List<T> list) {
    return list == null ? List.of() : list;
  }

  private static int seconds(Instant time) {
    return time == null ? 0 : (int) time.getEpochSecond();
  }
}
