package sparkeks.glue;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import software.amazon.awssdk.services.glue.model.Column;
import software.amazon.awssdk.services.glue.model.SerDeInfo;
import software.amazon.awssdk.services.glue.model.StorageDescriptor;
import software.amazon.awssdk.services.glue.model.Table;
import software.amazon.awssdk.services.glue.model.TableInput;

/**
 * Applies what Spark changed in a table to its entry. UpdateTable replaces the whole entry, which
 * has fields that Hive lacks, and which another job may have changed meanwhile.
 */
record Merge<T>(T before, T after, T stored) {
  // Hive gives this comment to the columns of a SerDe that has its own idea of them, such as
  // OpenCSV's.
  private static final String FROM_SERDE = "from deserializer";

  static TableInput of(TableInput before, TableInput after, Table entry) {
    Merge<TableInput> table = new Merge<>(before, after, unchanged(entry));
    return table.stored.toBuilder()
        .name(after.name())
        .owner(table.value(TableInput::owner))
        .tableType(table.value(TableInput::tableType))
        .viewOriginalText(table.value(TableInput::viewOriginalText))
        .viewExpandedText(table.value(TableInput::viewExpandedText))
        .parameters(table.map(TableInput::parameters))
        .partitionKeys(table.columns(TableInput::partitionKeys))
        .storageDescriptor(
            storage(table.part(TableInput::storageDescriptor, StorageDescriptor.builder().build())))
        .build();
  }

  static TableInput unchanged(Table entry) {
    return TableInput.builder()
        .name(entry.name())
        .description(entry.description())
        .owner(entry.owner())
        .lastAccessTime(entry.lastAccessTime())
        .lastAnalyzedTime(entry.lastAnalyzedTime())
        .retention(entry.retention())
        .storageDescriptor(entry.storageDescriptor())
        .partitionKeys(entry.partitionKeys())
        .viewOriginalText(entry.viewOriginalText())
        .viewExpandedText(entry.viewExpandedText())
        .tableType(entry.tableType())
        .parameters(entry.parameters())
        .targetTable(entry.targetTable())
        .build();
  }

  private static StorageDescriptor storage(Merge<StorageDescriptor> storage) {
    Merge<SerDeInfo> serde =
        storage.part(StorageDescriptor::serdeInfo, SerDeInfo.builder().build());
    return storage.stored.toBuilder()
        .columns(storage.columns(StorageDescriptor::columns))
        .location(storage.value(StorageDescriptor::location))
        .inputFormat(storage.value(StorageDescriptor::inputFormat))
        .outputFormat(storage.value(StorageDescriptor::outputFormat))
        .serdeInfo(
            serde.stored.toBuilder()
                .serializationLibrary(serde.value(SerDeInfo::serializationLibrary))
                .parameters(serde.map(SerDeInfo::parameters))
                .build())
        .build();
  }

  private <P> Merge<P> part(Function<T, P> field, P absent) {
    return new Merge<>(
        field.apply(before),
        field.apply(after),
        Objects.requireNonNullElse(field.apply(stored), absent));
  }

  private <V> V value(Function<T, V> field) {
    return Objects.equals(field.apply(before), field.apply(after))
        ? field.apply(stored)
        : field.apply(after);
  }

  private Map<String, String> map(Function<T, Map<String, String>> field) {
    Map<String, String> old = field.apply(before);
    Map<String, String> wanted = field.apply(after);
    Map<String, String> merged = new HashMap<>(field.apply(stored));
    merged.keySet().removeIf(key -> old.containsKey(key) && !wanted.containsKey(key));
    wanted.forEach(
        (key, value) -> {
          if (!value.equals(old.get(key))) {
            merged.put(key, value);
          }
        });
    return merged;
  }

  /** A column that stays keeps its parameters, which only Glue has. */
  private List<Column> columns(Function<T, List<Column>> field) {
    if (field.apply(before).equals(field.apply(after))) {
      return field.apply(stored);
    }
    Map<String, Column> old = new HashMap<>();
    field.apply(stored).forEach(column -> old.put(column.name(), column));
    return field.apply(after).stream()
        .map(column -> column(column, old.get(column.name())))
        .toList();
  }

  private static Column column(Column wanted, Column old) {
    if (old == null) {
      return wanted;
    }
    return FROM_SERDE.equals(wanted.comment())
        ? old
        : old.toBuilder().type(wanted.type()).comment(wanted.comment()).build();
  }
}
