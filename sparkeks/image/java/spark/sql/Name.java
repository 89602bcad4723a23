package sparkeks.sql;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.CatalogManager;

/** The parts of a name in SQL, such as {@code catalog.database.table}. */
record Name(List<String> parts) {
  static Name of() {
    return new Name(List.of());
  }

  /** Takes a Scala sequence, whose class differs between Scala's versions. */
  static Name of(Object sequence) {
    List<String> parts = new ArrayList<>();
    ((scala.collection.Iterable<?>) sequence).foreach(part -> parts.add((String) part));
    return new Name(parts);
  }

  Name namespace() {
    return new Name(parts.subList(0, parts.size() - 1));
  }

  /** Returns whether this namespace is in Spark's own catalog. An empty one is the current one. */
  boolean isInSessionCatalog(SparkSession session) {
    CatalogManager catalogs = session.sessionState().catalogManager();
    boolean named = !parts.isEmpty() && catalogs.isCatalogRegistered(parts.get(0));
    String catalog = named ? parts.get(0) : catalogs.currentCatalog().name();
    return catalog.equalsIgnoreCase(CatalogManager.SESSION_CATALOG_NAME());
  }

  @Override
  public String toString() {
    return String.join(".", parts);
  }
}
