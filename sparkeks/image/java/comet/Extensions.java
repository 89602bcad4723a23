package sparkeks.comet;

import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.SparkSessionExtensionsProvider;
import scala.runtime.BoxedUnit;

/**
 * Adds the rules that keep Comet's results the same as Spark's. Spark finds this class as a
 * service, so it also reaches a job that sets spark.sql.extensions in its code.
 */
public class Extensions implements SparkSessionExtensionsProvider {
  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    // These run once, after filters are pushed down and before Comet sees the plan.
    extensions.injectPreCBORule(InputFileNames::new);
    extensions.injectPreCBORule(RawStrings::new);
    extensions.injectPreCBORule(session -> new InexactCasts());
    return BoxedUnit.UNIT;
  }
}
