"""Glue's calls on partitions."""

import json
import time
import zlib
from collections.abc import Callable, Iterable

from sparkeks.sandbox.cloud.api import AwsError, Json
from sparkeks.sandbox.cloud.glue import expression
from sparkeks.sandbox.cloud.glue.errors import already_exists, detail, entity_not_found, invalid_input
from sparkeks.sandbox.cloud.glue.listing import page
from sparkeks.sandbox.cloud.glue.store import Catalog, Table

PAGE_SIZE = 1000
# Glue may leave any number of a BatchGetPartition's keys unprocessed. Here it leaves all after this many.
PROCESSED_KEYS = 250


def create_partition(catalog: Catalog, request: Json) -> Json:
    _create(_table(catalog, request), request["PartitionInput"])
    return {}


def batch_create_partition(catalog: Catalog, request: Json) -> Json:
    table, inputs = _table(catalog, request), request["PartitionInputList"]
    for given in inputs:
        _key(table, given.get("Values", []))  # Invalid values fail the whole call.
    failed = _failures(inputs, lambda given: _create(table, given))
    return {"Errors": [{"PartitionValues": given["Values"], **error} for given, error in failed]}


def get_partition(catalog: Catalog, request: Json) -> Json:
    table = _table(catalog, request)
    return {"Partition": table.partitions[_existing_key(table, request["PartitionValues"])]}


def get_partitions(catalog: Catalog, request: Json) -> Json:
    table = _table(catalog, request)
    matches = expression.parse(request.get("Expression", ""), table.entry.get("PartitionKeys", []))
    segment = request.get("Segment", {"SegmentNumber": 0, "TotalSegments": 1})
    if segment["SegmentNumber"] >= segment["TotalSegments"]:
        raise invalid_input("SegmentNumber must be less than TotalSegments")

    def wanted(entry: Json) -> bool:
        values = entry["Values"]
        return matches(values) and _hash(values) % segment["TotalSegments"] == segment["SegmentNumber"]

    reply = page(request, "Partitions", table.partitions, PAGE_SIZE, wanted)
    if request.get("ExcludeColumnSchema"):
        reply["Partitions"] = [_without_columns(entry) for entry in reply["Partitions"]]
    return reply


def batch_get_partition(catalog: Catalog, request: Json) -> Json:
    """Return the requested partitions. One that does not exist is left out, with no error."""
    table, asked = _table(catalog, request), request["PartitionsToGet"]
    keys = {_key(table, each["Values"]) for each in asked[:PROCESSED_KEYS]}
    found = [table.partitions[key] for key in sorted(keys) if key in table.partitions]
    return {"Partitions": found, "UnprocessedKeys": asked[PROCESSED_KEYS:]}


def update_partition(catalog: Catalog, request: Json) -> Json:
    _update(_table(catalog, request), request)
    return {}


def batch_update_partition(catalog: Catalog, request: Json) -> Json:
    table = _table(catalog, request)
    failed = _failures(request["Entries"], lambda change: _update(table, change))
    return {"Errors": [{"PartitionValueList": change["PartitionValueList"], **error} for change, error in failed]}


def delete_partition(catalog: Catalog, request: Json) -> Json:
    _delete(_table(catalog, request), request["PartitionValues"])
    return {}


def batch_delete_partition(catalog: Catalog, request: Json) -> Json:
    table = _table(catalog, request)
    failed = _failures(request["PartitionsToDelete"], lambda each: _delete(table, each["Values"]))
    return {"Errors": [{"PartitionValues": each["Values"], **error} for each, error in failed]}


def _table(catalog: Catalog, request: Json) -> Table:
    return catalog.table(request["DatabaseName"], request["TableName"])


def _hash(values: list[str]) -> int:
    return zlib.crc32("/".join(values).encode())


def _key(table: Table, values: list[str]) -> str:
    """Return a partition's key in the store. It begins with a hash, since Glue lists partitions in no fixed order."""
    if not values or len(values) != len(table.entry.get("PartitionKeys", ())):
        raise invalid_input("The number of partition keys do not match the number of partition values")
    return f"{_hash(values):08x}{json.dumps(values)}"


def _existing_key(table: Table, values: list[str]) -> str:
    if (key := _key(table, values)) not in table.partitions:
        raise entity_not_found("Partition")
    return key


def _entry(table: Table, given: Json, created: int) -> Json:
    return {
        **given,
        "DatabaseName": table.entry["DatabaseName"],
        "TableName": table.entry["Name"],
        "CatalogId": table.entry["CatalogId"],
        "CreationTime": created,
    }


def _create(table: Table, given: Json) -> None:
    if (key := _key(table, given.get("Values", []))) in table.partitions:
        raise already_exists("Partition")
    table.partitions[key] = _entry(table, given, created=int(time.time()))


def _update(table: Table, change: Json) -> None:
    """Replace a partition. The API reference forbids new values, but AWS's own Hive client renames one this way."""
    given = change["PartitionInput"]
    old, new = _existing_key(table, change["PartitionValueList"]), _key(table, given.get("Values", []))
    if new != old and new in table.partitions:
        raise already_exists("Partition")
    table.partitions[new] = _entry(table, given, created=table.partitions.pop(old)["CreationTime"])


def _delete(table: Table, values: list[str]) -> None:
    del table.partitions[_existing_key(table, values)]


def _failures(items: Iterable[Json], apply: Callable[[Json], None]) -> list[tuple[Json, Json]]:
    """Apply a batch one item at a time, and return each item that failed with its error."""
    failed = []
    for item in items:
        try:
            apply(item)
        except AwsError as error:
            failed.append((item, detail(error)))
    return failed


def _without_columns(entry: Json) -> Json:
    if "StorageDescriptor" not in entry:
        return entry
    return entry | {"StorageDescriptor": {k: v for k, v in entry["StorageDescriptor"].items() if k != "Columns"}}
