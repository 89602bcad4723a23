"""The grammar of GetPartitions' Expression."""

import pytest

from sparkeks.sandbox.cloud.api import AwsError
from sparkeks.sandbox.cloud.glue.expression import parse

TYPES = {"n": "int", "s": "string", "d": "date", "price": "decimal(5,2)", "at": "timestamp", "flag": "boolean"}
KEYS = [{"Name": name, "Type": kind} for name, kind in (TYPES | {"order": "string"}).items()]
ROWS = {
    "a": ["9", "it's", "2026-01-09", "1.50", "2026-01-01 00:00:00", "true", "x"],
    "b": ["10", "a.c", "2026-01-10", "10", "2026-01-01 00:00:00.5", "true", "x"],
    "c": ["-1", "abc", "2025-12-31", "2", "2026-01-02 00:00:00", "false", "x"],
}


@pytest.mark.parametrize(
    ("expression", "rows"),
    [
        ("", "abc"),
        ("n = 9", "a"),
        ("N='09'", "a"),
        ("n <> 9", "bc"),
        ("n > 9", "b"),
        ("n<=-1", "c"),
        ("9 < n", "b"),
        ("s < 'b'", "bc"),
        ("s = 'it''s'", "a"),
        ("s = 'ABC'", ""),
        ("s = 'x OR n = 9'", ""),
        ("d >= '2026-01-09'", "ab"),
        ("price = 1.5", "a"),
        ("at > '2026-01-01 00:00:00'", "bc"),
        ("n in (9, -1)", "ac"),
        ("s NOT IN ('abc')", "ab"),
        ("n between 0 and 9 and s <> ''", "a"),
        ("n not between 0 and 9", "bc"),
        ("s like 'a_c'", "bc"),
        ("s like 'a.%'", "b"),
        ("s like 'a.*'", ""),
        ("s not like '%c'", "a"),
        ("n = 9 or n = 10 and s = 'abc'", "a"),
        ("(n = 9 or n = 10) and s = 'a.c'", "b"),
        ("not n = 9 and not (s = 'abc')", "b"),
        ("s is null", ""),
        ("s is not null", "abc"),
        ("(" * 150 + "n = 0" + " or n = 9)" * 150, "a"),
    ],
)
def test_an_expression_selects_partitions(expression, rows):
    matches = parse(expression, KEYS)
    assert "".join(name for name, values in ROWS.items() if matches(values)) == rows


@pytest.mark.parametrize(
    "expression",
    [
        *("n != 9", "n == 9", 's = "abc"', "`n` = 9", "s = 'open", r"s = 'it\'s'", "n =", "(n = 9", "n = 9)", "n", "9"),
        *("n in ()", "n not = 9", "upper(s) = 'A'", "other = 1", "order = 'x'", "flag = 'true'", "n like '1%'"),
        *("n = 'nine'", "n = 1.5", "d = 2026-01-09", "d = '2026-13-01'", "(" * 2000),
    ],
    ids=lambda expression: expression[:20],
)
def test_what_glue_cannot_parse_is_invalid_input(expression):
    with pytest.raises(AwsError) as raised:
        parse(expression, KEYS)
    assert raised.value.code == "InvalidInputException"


@pytest.mark.parametrize("expression", ["n = 1", "s = 'other' and d > '2026-01-01'", "price < 3"])
def test_a_stored_value_that_does_not_fit_a_compared_key_is_an_invalid_state(expression):
    nulls = ["__HIVE_DEFAULT_PARTITION__"] * len(KEYS)
    with pytest.raises(AwsError) as raised:
        parse(expression, KEYS)(nulls)
    assert raised.value.code == "InvalidStateException"
    assert parse("s = '__HIVE_DEFAULT_PARTITION__'", KEYS)(nulls)
