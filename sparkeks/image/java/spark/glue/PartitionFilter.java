package sparkeks.glue;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.hive.metastore.PartFilterExprUtil;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.parser.ExpressionTree.LeafNode;
import org.apache.hadoop.hive.metastore.parser.ExpressionTree.LogicalOperator;
import org.apache.hadoop.hive.metastore.parser.ExpressionTree.Operator;
import org.apache.hadoop.hive.metastore.parser.ExpressionTree.TreeNode;

/**
 * Translates Hive's partition filters to Glue's expressions.
 *
 * <p>Spark filters the partitions again, so an expression may match too many but never too few. A
 * condition is therefore left out unless its meaning is the same under any collation and any rule
 * for escapes, which Glue does not document. Null stands for no expression.
 */
record PartitionFilter(List<FieldSchema> keys) {
  private static final int LONGEST_EXPRESSION = 2048;
  private static final Set<String> INTEGERS = Set.of("tinyint", "smallint", "int", "bigint");
  private static final Pattern NAME = Pattern.compile("[A-Za-z_]\\w*");
  private static final Pattern INTEGER = Pattern.compile("-?[0-9]+");
  private static final Pattern DATE = Pattern.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}");
  private static final Pattern PLAIN_TEXT = Pattern.compile("[^'\"\\\\\\p{Cntrl}]+");
  private static final Pattern DATE_OR_TIME = Pattern.compile("[0-9][0-9:./T _-]*");
  private static final Pattern PREFIX = Pattern.compile("[\\w:/ -]+\\.\\*");

  String ofFilter(String filter) {
    try {
      return withinLimit(translate(PartFilterExprUtil.getFilterParser(filter).tree.getRoot()));
    } catch (MetaException unknownSyntax) {
      return null;
    }
  }

  /** Takes values for the first keys, in which an empty one matches anything. */
  String ofValues(List<String> values) {
    List<String> conditions = new ArrayList<>();
    for (int index = 0; index < values.size(); index++) {
      String literal = literal(keys.get(index).getName(), values.get(index));
      conditions.add(literal == null ? null : keys.get(index).getName() + " = " + literal);
    }
    return withinLimit(all(conditions));
  }

  private String translate(TreeNode node) {
    if (node == null) {
      return null;
    }
    if (node instanceof LeafNode leaf) {
      leaf.keyName = leaf.keyName.toLowerCase(Locale.ROOT);
      return comparison(leaf);
    }
    List<TreeNode> operands = new ArrayList<>();
    collect(node, node.getAndOr(), operands);
    List<String> conditions = operands.stream().map(this::translate).toList();
    if (node.getAndOr() == LogicalOperator.AND) {
      return all(conditions);
    }
    if (conditions.contains(null)) {
      return null;
    }
    // Hive's parser expands IN, which is a third as long.
    if (operands.stream().allMatch(each -> isEquality(each, operands.get(0)))) {
      String key = ((LeafNode) operands.get(0)).keyName;
      return operands.stream()
          .map(each -> literal(key, ((LeafNode) each).value))
          .collect(Collectors.joining(", ", key + " IN (", ")"));
    }
    return "(" + String.join(" OR ", conditions) + ")";
  }

  private static void collect(TreeNode node, LogicalOperator operator, List<TreeNode> operands) {
    if (node instanceof LeafNode || node.getAndOr() != operator) {
      operands.add(node);
    } else {
      collect(node.getLhs(), operator, operands);
      collect(node.getRhs(), operator, operands);
    }
  }

  private static boolean isEquality(TreeNode node, TreeNode first) {
    return node instanceof LeafNode leaf
        && first instanceof LeafNode other
        && leaf.operator == Operator.EQUALS
        && leaf.keyName.equals(other.keyName);
  }

  private String comparison(LeafNode leaf) {
    String literal = literal(leaf.keyName, leaf.value);
    if (literal == null) {
      return null;
    }
    String text = leaf.value.toString();
    boolean isText = type(leaf.keyName).equals("string");
    return switch (leaf.operator) {
      case EQUALS -> leaf.keyName + " = " + literal;
      case NOTEQUALS, NOTEQUALS2 -> null;
      case LIKE ->
          isText && PREFIX.matcher(text).matches()
              ? leaf.keyName + " LIKE " + literal.replace(".*", "%")
              : null;
      default -> {
        String operator = leaf.operator.getOp();
        if (leaf.isReverseOrder) {
          operator =
              operator.contains("<") ? operator.replace('<', '>') : operator.replace('>', '<');
        }
        yield isText && !DATE_OR_TIME.matcher(text).matches()
            ? null
            : leaf.keyName + " " + operator + " " + literal;
      }
    };
  }

  private String literal(String key, Object value) {
    String text = value.toString();
    String type = NAME.matcher(key).matches() ? type(key) : "";
    if (INTEGERS.contains(type)) {
      return INTEGER.matcher(text).matches() ? text : null;
    }
    boolean fits =
        type.equals("date")
            ? DATE.matcher(text).matches()
            : type.equals("string")
                && value instanceof String
                && PLAIN_TEXT.matcher(text).matches();
    return fits ? "'" + text + "'" : null;
  }

  private String type(String key) {
    return keys.stream()
        .filter(each -> each.getName().equalsIgnoreCase(key))
        .map(FieldSchema::getType)
        .findFirst()
        .orElse("");
  }

  /** Leaves out a condition that is too long by itself, so that the others still count. */
  private static String all(List<String> conditions) {
    List<String> known =
        conditions.stream().map(PartitionFilter::withinLimit).filter(Objects::nonNull).toList();
    return known.isEmpty() ? null : "(" + String.join(" AND ", known) + ")";
  }

  private static String withinLimit(String expression) {
    return expression == null || expression.length() > LONGEST_EXPRESSION ? null : expression;
  }
}
