package sparkeks.formats;

import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.RelationProvider;
import scala.collection.immutable.Map;

/**
 * The data source of a table that Spark cannot read correctly. Any query on it fails with the
 * reason.
 */
public class Unreadable implements RelationProvider {
  public static final String REASON = "sparkeks.reason";

  @Override
  public BaseRelation createRelation(SQLContext context, Map<String, String> options) {
    throw new UnsupportedOperationException(options.apply(REASON));
  }
}
