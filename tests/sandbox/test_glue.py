"""The emulator's Glue against AWS's API reference, through boto3."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from botocore.exceptions import ClientError

from tests.sandbox.conftest import connect, standalone

STORAGE = {"Columns": [{"Name": "id", "Type": "int", "Comment": "Zoë 🙂"}], "Location": "s3://b/t"}


def fails(code):
    return pytest.raises(ClientError, match=rf"\({code}\)")


def pages(glue, operation, field, **request):
    return [page[field] for page in glue.get_paginator(operation).paginate(**request)]


def listed(glue, operation, path, **request):
    return list(glue.get_paginator(operation).paginate(**request).search(path))


def add_partitions(glue, table, values):
    for start in range(0, len(values), 100):
        inputs = [{"Values": [value], "StorageDescriptor": STORAGE} for value in values[start : start + 100]]
        assert glue.batch_create_partition(**table, PartitionInputList=inputs)["Errors"] == []


def days(glue, table, **request):
    return sorted(listed(glue, "get_partitions", "Partitions[].Values[0]", **table, **request))


def error_codes(reply, field):
    return [(error[field], error["ErrorDetail"]["ErrorCode"]) for error in reply["Errors"]]


@pytest.fixture
def table(glue, db):
    glue.create_table(**db, TableInput={"Name": "t", "PartitionKeys": [{"Name": "day", "Type": "int"}]})
    return {**db, "TableName": "t"}


def test_names_fold_to_lower_case(glue):
    glue.create_database(DatabaseInput={"Name": "Mixed"})
    glue.create_table(DatabaseName="MIXED", TableInput={"Name": "Orders"})
    found = glue.get_table(DatabaseName="miXed", Name="ORDERS")["Table"]
    assert (found["DatabaseName"], found["Name"]) == ("mixed", "orders")
    with fails("AlreadyExistsException"):
        glue.create_table(DatabaseName="mixed", TableInput={"Name": "orders"})
    with fails("AlreadyExistsException"):
        glue.create_database(DatabaseInput={"Name": "mixed"})


def test_a_database_keeps_its_tags_and_tables_through_an_update_and_cannot_be_renamed(glue):
    arn = {"ResourceArn": "arn:aws:glue:us-west-2:123456789012:database/tagged"}
    glue.create_database(DatabaseInput={"Name": "tagged", "Description": "old"}, Tags={"a": "1", "b": "2"})
    glue.create_table(DatabaseName="tagged", TableInput={"Name": "t"})
    glue.update_database(Name="tagged", DatabaseInput={"Name": "tagged", "LocationUri": "s3://b/new"})
    glue.tag_resource(**arn, TagsToAdd={"c": "3"})
    glue.untag_resource(**arn, TagsToRemove=["a"])
    found = glue.get_database(Name="tagged")["Database"]
    assert (found["LocationUri"], found.get("Description")) == ("s3://b/new", None)
    assert glue.get_tags(**arn)["Tags"] == {"b": "2", "c": "3"}
    assert listed(glue, "get_tables", "TableList[].Name", DatabaseName="tagged") == ["t"]
    with fails("InvalidInputException"):
        glue.update_database(Name="tagged", DatabaseInput={"Name": "other"})
    glue.delete_database(Name="tagged")
    with fails("EntityNotFoundException"):
        glue.get_table(DatabaseName="tagged", Name="t")


def test_every_field_of_a_table_comes_back(glue, db):
    given = {
        "Name": "v",
        "Description": "Two\nlines",
        "Owner": "spark",
        "LastAccessTime": datetime(2026, 1, 2, tzinfo=UTC),
        "Retention": 3,
        "StorageDescriptor": STORAGE | {"SortColumns": [{"Column": "id", "SortOrder": 1}], "NumberOfBuckets": -1},
        "PartitionKeys": [{"Name": "day", "Type": "date"}],
        "ViewOriginalText": "select 1",
        "ViewExpandedText": "SELECT 1",
        "TableType": "VIRTUAL_VIEW",
        "Parameters": {"empty": ""},
    }
    glue.create_table(**db, TableInput=given)
    found = glue.get_table(**db, Name="v")["Table"]
    assert {key: found[key] for key in given} == given
    glue.update_table(**db, TableInput={"Name": "v"})
    assert "Description" not in glue.get_table(**db, Name="v")["Table"]


def test_of_several_updates_at_one_version_only_one_succeeds(glue, db):
    glue.create_table(**db, TableInput={"Name": "t"})
    version = glue.get_table(**db, Name="t")["Table"]["VersionId"]

    def update(writer):
        try:
            glue.update_table(**db, TableInput={"Name": "t", "Owner": writer}, VersionId=version)
        except glue.exceptions.ConcurrentModificationException:
            return None
        return writer

    with ThreadPoolExecutor(6) as pool:
        winners = [writer for writer in pool.map(update, "abcdef") if writer]
    assert winners == [glue.get_table(**db, Name="t")["Table"]["Owner"]]


def test_skip_archive_keeps_no_earlier_version(glue, db):
    glue.create_table(**db, TableInput={"Name": "t", "Owner": "first"})
    glue.update_table(**db, TableInput={"Name": "t"})
    glue.update_table(**db, TableInput={"Name": "t"}, SkipArchive=True)
    assert listed(glue, "get_table_versions", "TableVersions[].VersionId", **db, TableName="t") == ["2", "0"]
    assert glue.get_table_version(**db, TableName="t", VersionId="0")["TableVersion"]["Table"]["Owner"] == "first"


def test_an_update_cannot_rename_a_table(glue, db, table):
    with fails("EntityNotFoundException"):
        glue.update_table(**db, TableInput={"Name": "u"})
    with fails("InvalidInputException"):
        glue.update_table(**db, Name="t", TableInput={"Name": "u"})


def test_partitions_outlast_an_update_of_their_table_but_not_its_deletion(glue, db, table):
    definition = {"Name": "t", "PartitionKeys": [{"Name": "day", "Type": "int"}]}
    add_partitions(glue, table, ["1"])
    glue.update_table(**db, TableInput=definition)
    assert days(glue, table) == ["1"]
    glue.delete_table(**db, Name="t")
    glue.create_table(**db, TableInput=definition)
    assert days(glue, table) == []


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("*", ["a", "ab", "b"]), ("a", ["a"]), ("a*", ["a", "ab"]), ("A.*", ["a", "ab"]), ("ab|b", ["ab", "b"])],
)
def test_tables_are_listed_by_a_pattern(glue, db, pattern, names):
    for name in ("b", "ab", "a"):
        glue.create_table(**db, TableInput={"Name": name})
    assert listed(glue, "get_tables", "TableList[].Name", **db, Expression=pattern) == names


def test_a_listing_of_names_has_nothing_else(glue, db, table):
    assert glue.get_tables(**db, AttributesToGet=["NAME"])["TableList"] == [{"Name": "t"}]


def test_long_listings_come_in_pages_of_which_some_are_empty(url):
    glue, db = connect(url, "glue", region="eu-west-1"), {"DatabaseName": "d0"}
    for number in range(101):
        glue.create_database(DatabaseInput={"Name": f"d{number}"})
        glue.create_table(**db, TableInput={"Name": f"t{number}"})
        glue.create_user_defined_function(**db, FunctionInput={"FunctionName": f"f{number}"})
    for found in (
        pages(glue, "get_databases", "DatabaseList"),
        pages(glue, "get_tables", "TableList", **db),
        pages(glue, "get_user_defined_functions", "UserDefinedFunctions", **db, Pattern="*"),
    ):
        assert [len(page) for page in found] == [0, 100, 1]


def test_deleting_what_a_page_held_skips_nothing(glue, table):
    values = [str(number) for number in range(30)]
    add_partitions(glue, table, values)
    seen = []
    for page in glue.get_paginator("get_partitions").paginate(**table, PaginationConfig={"PageSize": 4}):
        for partition in page["Partitions"]:
            seen += partition["Values"]
            glue.delete_partition(**table, PartitionValues=partition["Values"])
    assert sorted(seen, key=int) == values


def test_ten_thousand_partitions_are_paged_filtered_and_split_into_segments(glue, table):
    values = sorted(str(number) for number in range(10_000))
    add_partitions(glue, table, values)
    sizes = [len(page) for page in pages(glue, "get_partitions", "Partitions", **table, ExcludeColumnSchema=True)]
    assert sizes == [0, 1000, 1000, 1000, 1000, 0, 1000, 1000, 1000, 1000, 0, 1000, 1000]
    assert days(glue, table, Expression="day = 77") == ["77"]
    parts = [days(glue, table, Segment={"SegmentNumber": number, "TotalSegments": 2}) for number in (0, 1)]
    assert all(parts)
    assert sorted(parts[0] + parts[1]) == values


def test_the_column_schema_can_be_left_out(glue, table):
    add_partitions(glue, table, ["1"])
    (bare,) = glue.get_partitions(**table, ExcludeColumnSchema=True)["Partitions"]
    assert bare["StorageDescriptor"] == {"Location": "s3://b/t"}
    assert glue.get_partition(**table, PartitionValues=["1"])["Partition"]["StorageDescriptor"] == STORAGE


def test_a_null_partition_under_a_numeric_key_fails_a_filter_but_not_a_listing(glue, table):
    add_partitions(glue, table, ["1", "__HIVE_DEFAULT_PARTITION__"])
    with fails("InvalidStateException"):
        days(glue, table, Expression="day = 1")
    assert len(days(glue, table)) == 2


def test_a_batch_reports_the_items_that_failed_and_applies_the_rest(glue, table):
    add_partitions(glue, table, ["1"])
    created = glue.batch_create_partition(**table, PartitionInputList=[{"Values": ["1"]}, {"Values": ["2"]}])
    assert error_codes(created, "PartitionValues") == [(["1"], "AlreadyExistsException")]
    entries = [{"PartitionValueList": [v], "PartitionInput": {"Values": [v], "Parameters": {"a": "b"}}} for v in "32"]
    updated = glue.batch_update_partition(**table, Entries=entries)
    assert error_codes(updated, "PartitionValueList") == [(["3"], "EntityNotFoundException")]
    deleted = glue.batch_delete_partition(**table, PartitionsToDelete=[{"Values": ["3"]}, {"Values": ["1"]}])
    assert error_codes(deleted, "PartitionValues") == [(["3"], "EntityNotFoundException")]
    assert listed(glue, "get_partitions", "Partitions[].[Values, Parameters]", **table) == [[["2"], {"a": "b"}]]


def test_a_large_batch_get_leaves_keys_for_the_next_call(glue, table):
    values = sorted(str(number) for number in range(300))
    add_partitions(glue, table, values)
    left, found, calls = [{"Values": [value]} for value in [*values, "999"]], [], 0
    while left:
        reply = glue.batch_get_partition(**table, PartitionsToGet=left)
        left, calls = reply["UnprocessedKeys"], calls + 1
        found += [partition["Values"][0] for partition in reply["Partitions"]]
    assert (sorted(found), calls) == (values, 2)


def test_an_update_can_change_a_partitions_values_but_not_to_anothers(glue, table):
    add_partitions(glue, table, ["1", "2"])
    glue.update_partition(**table, PartitionValueList=["1"], PartitionInput={"Values": ["3"]})
    with fails("AlreadyExistsException"):
        glue.update_partition(**table, PartitionValueList=["3"], PartitionInput={"Values": ["2"]})
    assert days(glue, table) == ["2", "3"]


def test_a_partition_needs_one_value_for_each_key(glue, table):
    with fails("InvalidInputException"):
        glue.batch_create_partition(**table, PartitionInputList=[{"Values": ["1"]}, {"Values": ["1", "2"]}])
    assert days(glue, table) == []


@pytest.mark.parametrize(
    ("operation", "field", "item", "most"),
    [
        ("batch_create_partition", "PartitionInputList", {"Values": ["1"]}, 100),
        ("batch_delete_partition", "PartitionsToDelete", {"Values": ["1"]}, 25),
        ("batch_get_partition", "PartitionsToGet", {"Values": ["1"]}, 1000),
        ("batch_update_partition", "Entries", {"PartitionValueList": ["1"], "PartitionInput": {"Values": ["1"]}}, 100),
    ],
)
def test_a_batch_has_a_size_limit(glue, table, operation, field, item, most):
    getattr(glue, operation)(**table, **{field: [item] * most})
    with fails("ValidationException"):
        getattr(glue, operation)(**table, **{field: [item] * (most + 1)})


@pytest.mark.parametrize(
    "column",
    [{"Name": "c", "Comment": "x" * 256}, {"Name": "c", "Comment": "two\nlines"}, {"Name": ""}, {"Type": "int"}],
)
def test_a_column_outside_the_limits_is_refused(glue, db, column):
    columns = [{"Name": "fits", "Comment": "x" * 255}, column]
    with fails("ValidationException") as raised:
        glue.create_table(**db, TableInput={"Name": "t", "StorageDescriptor": {"Columns": columns}})
    assert "1 validation error detected: Value at 'tableInput.storageDescriptor.columns.2.member." in str(raised.value)


def test_other_limits_are_enforced(glue, db, table):
    with fails("ValidationException"):
        glue.get_partitions(**table, Expression="day = 1".ljust(2049))
    with fails("ValidationException"):
        glue.get_tables(**db, MaxResults=101)
    with fails("ValidationException"):
        glue.create_partition(**table, PartitionInput={"Values": [""]})
    with fails("ValidationException"):
        function = {"FunctionName": "f", "ResourceUris": [{"ResourceType": "JAR", "Uri": "x" * 1025}]}
        glue.create_user_defined_function(**db, FunctionInput=function)
    with fails("InvalidInputException"):
        glue.get_tables(**db, NextToken="made up")


def test_a_function_is_created_listed_updated_and_deleted(glue, db):
    function = {"FunctionName": "Up", "ClassName": "a.Up", "ResourceUris": [{"ResourceType": "JAR", "Uri": "s3://b/j"}]}
    glue.create_user_defined_function(**db, FunctionInput=function)
    with fails("AlreadyExistsException"):
        glue.create_user_defined_function(**db, FunctionInput=function)
    glue.update_user_defined_function(**db, FunctionName="up", FunctionInput=function | {"ClassName": "b.Up"})
    found = glue.get_user_defined_function(**db, FunctionName="UP")["UserDefinedFunction"]
    assert (found["ClassName"], found["ResourceUris"]) == ("b.Up", function["ResourceUris"])
    assert glue.get_user_defined_functions(Pattern="u*")["UserDefinedFunctions"] == [found]
    assert glue.get_user_defined_functions(**db, Pattern="x*")["UserDefinedFunctions"] == []
    glue.delete_user_defined_function(**db, FunctionName="up")
    with fails("EntityNotFoundException"):
        glue.get_user_defined_function(**db, FunctionName="up")


def test_a_call_that_is_not_emulated_says_so(glue):
    with pytest.raises(ClientError, match="does not implement Glue's GetCrawlers"):
        glue.get_crawlers()


def test_s3_is_on_the_same_port(url):
    s3 = connect(url, "s3", region="us-east-1")
    s3.create_bucket(Bucket="lake")
    s3.put_object(Bucket="lake", Key="day=1/rows", Body=b"rows")
    assert s3.get_object(Bucket="lake", Key="day=1/rows")["Body"].read() == b"rows"


def test_calls_are_logged_and_throttled_on_request(root, tmp_path):
    with standalone(root, "--log", tmp_path / "calls.jsonl", "--throttle", 3) as url:
        glue = connect(url, "glue", attempts=2)
        glue.create_database(DatabaseInput={"Name": "d"})
        glue.get_databases()
        glue.get_database(Name="d")
    assert [json.loads(line) for line in (tmp_path / "calls.jsonl").read_text().splitlines()] == [
        {"action": "CreateDatabase", "request": {"DatabaseInput": {"Name": "d"}}, "items": 0, "error": None},
        {"action": "GetDatabases", "request": {}, "items": 1, "error": None},
        {"action": "GetDatabase", "request": {"Name": "d"}, "items": 0, "error": "ThrottlingException"},
        {"action": "GetDatabase", "request": {"Name": "d"}, "items": 1, "error": None},
    ]
