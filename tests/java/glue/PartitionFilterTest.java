package sparkeks.glue;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PartitionFilterTest {
  private final PartitionFilter filter =
      new PartitionFilter(
          List.of(
              new FieldSchema("day", "string", null),
              new FieldSchema("hour", "int", null),
              new FieldSchema("born", "date", null)));

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          Day = "2026-12-01"                      | day = '2026-12-01'
          (day) in ("a", "b", "c")                | day IN ('a', 'b', 'c')
          5 < hour                                | hour > 5
          hour >= -1 and born <= "2026-12-01"     | (hour >= -1 AND born <= '2026-12-01')
          (day = "a" or hour = 1)                 | (day = 'a' OR hour = 1)
          day like "2026-12.*"                    | day LIKE '2026-12%'
          day >= "2026-12-01" and day != "x"      | (day >= '2026-12-01')
          """)
  void translates(String hive, String glue) {
    assertEquals(glue, filter.ofFilter(hive));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          day = "it's"
          day < "b"
          day like ".*a"
          (day) not in ("a")
          (day = "a" or hour != 1)
          unknown = 1
          day = = 1
          """)
  void leavesOutWhatGlueMightReadDifferently(String hive) {
    assertEquals(null, filter.ofFilter(hive));
  }

  @Test
  void leavesOutOnlyTheConditionThatIsTooLong() {
    String hours =
        IntStream.range(0, 900).mapToObj(Integer::toString).collect(Collectors.joining(", "));
    assertEquals("(day = 'a')", filter.ofFilter("day = \"a\" and (hour) in (" + hours + ")"));
  }

  @Test
  void skipsValuesThatAreOpenOrNull() {
    assertEquals("(hour = 3)", filter.ofValues(List.of("", "3", "__HIVE_DEFAULT_PARTITION__")));
  }
}
