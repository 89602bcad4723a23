package sparkeks.sql;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.regex.Pattern;
import javassist.util.proxy.MethodHandler;
import javassist.util.proxy.ProxyFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.UnresolvedIdentifier;
import org.apache.spark.sql.catalyst.analysis.UnresolvedNamespace;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.catalyst.parser.ParserInterface;
import org.apache.spark.sql.catalyst.plans.logical.CreateView;
import org.apache.spark.sql.catalyst.plans.logical.DropView;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ShowViews;
import org.apache.spark.sql.execution.SparkSqlParser;
import scala.Product;

/**
 * Stands in front of the other extensions' parsers, and gives Spark's own what they would spoil.
 *
 * <ul>
 *   <li>Iceberg's takes the view statements of any catalog that extends its own, and cannot store
 *       views in Glue.
 *   <li>Iceberg's cannot parse the parameters of a SQL function.
 *   <li>Delta's loses the values of parameter markers on Spark 4.1.
 * </ul>
 */
public final class Parser implements MethodHandler {
  private static final Pattern VIEW = Pattern.compile("(?i)\\bviews?\\b");

  private final SparkSession session;
  private final ParserInterface others;
  private final ParserInterface sparks = new SparkSqlParser();

  /**
   * Each version of Spark has other methods, so they are generated. The JDK's proxies would wrap
   * Spark's exceptions.
   */
  public abstract static class Generated implements ParserInterface {
    // Iceberg looks for its own parser in the fields of the outermost one.
    private ParserInterface delegate;
  }

  private Parser(SparkSession session, ParserInterface others) {
    this.session = session;
    this.others = others;
  }

  static ParserInterface around(SparkSession session, ParserInterface others) {
    ProxyFactory factory = new ProxyFactory();
    factory.setSuperclass(Generated.class);
    factory.setFilter(method -> method.getName().startsWith("parse"));
    try {
      Generated parser =
          (Generated) factory.create(new Class<?>[0], new Object[0], new Parser(session, others));
      parser.delegate = others;
      return parser;
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(error);
    }
  }

  @Override
  public Object invoke(Object proxy, Method method, Method inherited, Object[] arguments)
      throws Throwable {
    if (method.getName().startsWith("parsePlan")) {
      SessionCatalog.choose(session);
      LogicalPlan plan = parsePlan(method, arguments);
      TableFormat.checkReplace(session, plan);
      return plan;
    }
    Object parsed =
        call(method.getName().equals("parseRoutineParam") ? sparks : others, method, arguments);
    if (method.getName().equals("parseMultipartIdentifier")) {
      WriterCall.current().ifPresent(call -> call.check(session, Name.of(parsed)));
    }
    return parsed;
  }

  private LogicalPlan parsePlan(Method method, Object[] arguments) throws Throwable {
    boolean hasValues = arguments.length > 1 && hasValues((Product) arguments[1]);
    ParseException sparksError = null;
    if (hasValues || VIEW.matcher((String) arguments[0]).find()) {
      try {
        LogicalPlan plan = (LogicalPlan) call(sparks, method, arguments);
        boolean isOnView =
            plan instanceof CreateView || plan instanceof DropView || plan instanceof ShowViews;
        if (isOnView ? namespace(plan.children().head()).isInSessionCatalog(session) : hasValues) {
          return plan;
        }
      } catch (ParseException error) {
        sparksError = error;
      }
    }
    try {
      return (LogicalPlan) call(others, method, arguments);
    } catch (ParseException error) {
      throw hasValues && sparksError != null ? sparksError : error;
    }
  }

  /** Each kind of ParameterContext has its values as its first field. */
  private static boolean hasValues(Product context) {
    return ((scala.collection.Iterable<?>) context.productElement(0)).nonEmpty();
  }

  private static Name namespace(LogicalPlan target) {
    if (target instanceof UnresolvedIdentifier view) {
      return Name.of(view.nameParts()).namespace();
    }
    return target instanceof UnresolvedNamespace namespace
        ? Name.of(namespace.multipartIdentifier())
        : Name.of();
  }

  private static Object call(ParserInterface parser, Method method, Object[] arguments)
      throws Throwable {
    try {
      return method.invoke(parser, arguments);
    } catch (InvocationTargetException wrapper) {
      throw wrapper.getCause();
    }
  }
}
