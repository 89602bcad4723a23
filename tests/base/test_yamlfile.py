import json

import pytest
import yaml

from sparkeks.base.findings import InputError
from sparkeks.base.yamlfile import MAX_BYTES, dump_yaml, parse_documents

CLEAN = "a:\n  b: [1, two]\n  c: 1.30\n"


def one(raw):
    (document,) = parse_documents(raw.encode() if isinstance(raw, str) else raw, "f.yaml")
    return document


def refusal(raw):
    with pytest.raises(InputError) as caught:
        one(raw)
    return caught.value.findings[0]


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# nothing\n---\n{CLEAN}...\n",
        json.dumps({"a": {"b": [1, "two"], "c": 1.3}}, indent="\t"),
    ],
    ids=["crlf", "bom", "utf-16", "empty-documents", "json-with-tabs"],
)
def test_files_as_people_save_them_read_like_clean_ones(raw):
    assert one(raw).data == one(CLEAN).data == {"a": {"b": [1, "two"], "c": 1.3}}


def test_lines_and_source_text_are_kept():
    document = one(CLEAN)
    assert (document.line(["a", "c"]), document.text(["a", "c"])) == (3, "1.30")
    assert document.line(["a", "b", 1, "absent"]) == 2


def test_anchors_and_merges_agree_with_pyyaml_and_share_nothing():
    text = "x: &x {p: [1], q: 2}\ny: &y {q: 3, r: 4}\nz: {q: 9, <<: [*x, *y]}\nw: *x\n"
    data = one(text).data
    assert data == yaml.safe_load(text)
    assert data["w"]["p"] is not data["x"]["p"]


def test_words_and_dates_stay_text():
    assert one("[no, on, 2026-01-01, 1:30, '4', !!str 4, 0644]").data == [
        *("no", "on", "2026-01-01", "1:30", "4", "4"),
        0o644,
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
DEEP_BY_ALIAS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99))


@pytest.mark.parametrize(
    ("raw", "code"),
    [
        ("a: 1\na: 2\n", "duplicate-key"),
        ("a:\n\tb: 1\n", "syntax"),
        ("a: &a [*a]\n", "syntax"),
        ("a: {{ value }}\n", "syntax"),
        (b"a: caf\xe9\n", "encoding"),
        (b"a: \x00\n", "encoding"),
        ("[" * 100_000, "too-deep"),
        (DEEP_BY_ALIAS, "too-deep"),
        (BOMB, "too-large"),
        ("#" * (MAX_BYTES + 1), "too-large"),
    ],
    ids=lambda value: value if len(value) < 15 and isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_a_fix(raw, code):
    finding = refusal(raw)
    assert (finding.file, finding.code) == ("f.yaml", code)
    assert finding.fix


def test_dumped_text_cannot_be_taken_for_a_number_or_boolean():
    values = ["1e3", "08", "0o7", "y", "no", "1.30", "true"]
    assert dump_yaml(values) == "".join(f"- '{value}'\n" for value in values)


def test_json_escapes_beyond_16_bits_are_joined():
    data = {"a": "\U0001f680", "b": "\\ud83d\\ude80"}
    assert one(json.dumps(data)).data == data


@pytest.mark.parametrize(
    ("raw", "line", "says"),
    [
        ("```yaml\na: 1\n```\n", 1, "```"),
        ("a:\n  b:\xa01\n  c: 2\n", 2, "no-break"),
        ("a:\n\tb: 1\n", 2, "tabs"),
        ("a: 1\n{{- if .Values.b }}\nb: 1\n", 2, "template"),
        ("a:\n    - b\n  - c\n", 3, "line it up"),
    ],
)
def test_a_syntax_error_names_its_cause(raw, line, says):
    finding = refusal(raw)
    assert (finding.line, says in finding.fix) == (line, True)
