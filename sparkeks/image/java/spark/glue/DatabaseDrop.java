package sparkeks.glue;

import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.metastore.api.Table;

/**
 * Checks a DROP DATABASE before it starts. Hive drops the tables one by one, and then deletes the
 * database's folder.
 */
public final class DatabaseDrop {
  private DatabaseDrop() {}

  /**
   * Throws if the drop would fail halfway or delete external files. Returns the Iceberg tables,
   * which Hive cannot drop.
   */
  public static List<String> check(Glue glue, String database, String location) {
    if (glue.isGranted(database)) {
      throw new IllegalArgumentException(
          "sparkeks: a job cannot drop the database "
              + database
              + ", because the stack file gives it to the team. Drop its tables instead.");
    }
    List<Table> tables =
        Tables.entries(glue, database).stream()
            .map(entry -> Entries.toHive(database, entry))
            .toList();
    for (Table table : tables) {
      // Spark keeps the location of some data source tables in their options.
      String files =
          table
              .getSd()
              .getSerdeInfo()
              .getParameters()
              .getOrDefault("path", table.getSd().getLocation());
      boolean isExternal = Entries.isExternal(table) && !Formats.isIceberg(table.getParameters());
      if (isExternal && files != null && withoutScheme(files).startsWith(withoutScheme(location))) {
        throw new IllegalArgumentException(
            "sparkeks: dropping the database "
                + database
                + " would delete the files of the external table "
                + table.getTableName()
                + ", which lie in its folder. Move the files first.");
      }
    }
    return tables.stream()
        .filter(table -> Formats.isIceberg(table.getParameters()))
        .map(Table::getTableName)
        .toList();
  }

  private static String withoutScheme(String location) {
    return new Path(location).toString().replaceFirst("^\\w+:/*|^/+", "") + "/";
  }
}
