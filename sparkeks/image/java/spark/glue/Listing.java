package sparkeks.glue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Helps with lists: Glue's pages and batches, and Hive's patterns and limits. */
final class Listing {
  private Listing() {}

  /** Reads every page. A page may be empty and still have a token. */
  static <R, T> List<T> all(
      Function<String, R> page, Function<R, List<T>> items, Function<R, String> next) {
    List<T> found = new ArrayList<>();
    String token = null;
    do {
      R response = page.apply(token);
      found.addAll(items.apply(response));
      token = next.apply(response);
    } while (token != null && !token.isEmpty());
    return found;
  }

  static <T> List<List<T>> batches(List<T> items, int size) {
    List<List<T>> batches = new ArrayList<>();
    for (int start = 0; start < items.size(); start += size) {
      batches.add(items.subList(start, Math.min(items.size(), start + size)));
    }
    return batches;
  }

  /** Returns the names that match a Hive pattern, such as {@code a*|b*}, in order. */
  static List<String> matching(Stream<String> names, String pattern) {
    List<Pattern> choices =
        Arrays.stream((pattern == null ? "*" : pattern).trim().split("\\|"))
            // As in Hive, a dot stands for any character, and nothing else is special.
            .map(choice -> choice.replaceAll("[^\\w.*]", "\\\\$0").replace("*", ".*"))
            .map(choice -> Pattern.compile(choice, Pattern.CASE_INSENSITIVE))
            .toList();
    Stream<String> kept =
        names.filter(name -> choices.stream().anyMatch(each -> each.matcher(name).matches()));
    return new ArrayList<>(kept.distinct().sorted().toList());
  }

  /** Hive passes a negative limit for none, and changes the lists that it gets. */
  static <T> List<T> first(Stream<T> items, int limit) {
    return new ArrayList<>((limit < 0 ? items : items.limit(limit)).toList());
  }
}
