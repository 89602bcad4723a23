package sparkeks.glue;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import software.amazon.awssdk.services.glue.model.SerDeInfo;
import software.amazon.awssdk.services.glue.model.StorageDescriptor;
import software.amazon.awssdk.services.glue.model.TableInput;

/**
 * Completes a Delta table's entry for Athena and other engines. Spark gives it one made-up column
 * and a placeholder location, and keeps the real ones in its own parameters.
 */
final class DeltaEntry {
  private static final String SCHEMA = "spark.sql.sources.schema";

  private DeltaEntry() {}

  /**
   * Takes the entry, the table as Spark gave it, and the entry's earlier parameters. Delta replaces
   * all parameters when it updates a table, including those by which other engines know its format.
   */
  static TableInput completed(TableInput table, TableInput sparks, Map<String, String> earlier) {
    if (!"delta".equalsIgnoreCase(sparks.parameters().get(Formats.PROVIDER))) {
      return table;
    }
    Map<String, String> parameters = new HashMap<>(table.parameters());
    parameters.put(Formats.PROVIDER, "delta");
    parameters.putIfAbsent(Formats.TABLE_TYPE, earlier.getOrDefault(Formats.TABLE_TYPE, "delta"));
    parameters.computeIfAbsent(Formats.CLASSIFICATION, earlier::get);
    StorageDescriptor.Builder storage = table.storageDescriptor().toBuilder();
    String path = sparks.storageDescriptor().serdeInfo().parameters().get("path");
    if (path != null) {
      SerDeInfo serde = table.storageDescriptor().serdeInfo();
      Map<String, String> options = new HashMap<>(serde.parameters());
      options.put("path", path);
      storage.location(path).serdeInfo(serde.toBuilder().parameters(options).build());
    }
    List<FieldSchema> fields = fields(parameters);
    if (!fields.isEmpty() && table.partitionKeys().isEmpty()) {
      storage.columns(Entries.columns(fields));
    }
    return table.toBuilder().parameters(parameters).storageDescriptor(storage.build()).build();
  }

  /** Spark cuts a long schema into numbered parts. */
  private static List<FieldSchema> fields(Map<String, String> parameters) {
    StringBuilder json = new StringBuilder(parameters.getOrDefault(SCHEMA, ""));
    int parts =
        json.isEmpty() ? Integer.parseInt(parameters.getOrDefault(SCHEMA + ".numParts", "0")) : 0;
    for (int part = 0; part < parts; part++) {
      json.append(parameters.get(SCHEMA + ".part." + part));
    }
    List<FieldSchema> fields = new ArrayList<>();
    if (!json.isEmpty()) {
      for (StructField field : ((StructType) DataType.fromJson(json.toString())).fields()) {
        String comment = field.getComment().isDefined() ? field.getComment().get() : null;
        fields.add(new FieldSchema(field.name(), field.dataType().catalogString(), comment));
      }
    }
    return fields;
  }
}
