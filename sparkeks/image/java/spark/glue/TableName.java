package sparkeks.glue;

import java.util.Locale;

/** The name of a table, in the lower case in which Glue stores it. */
public record TableName(String database, String table) {
  public TableName {
    database = database.toLowerCase(Locale.ROOT);
    table = table.toLowerCase(Locale.ROOT);
  }

  @Override
  public String toString() {
    return database + "." + table;
  }
}
