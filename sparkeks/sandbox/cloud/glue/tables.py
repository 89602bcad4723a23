"""Glue's calls on tables and their versions."""

import time

from sparkeks.sandbox.cloud.api import AwsError, Json
from sparkeks.sandbox.cloud.glue.errors import already_exists, detail, entity_not_found, invalid_input
from sparkeks.sandbox.cloud.glue.listing import name_pattern, page
from sparkeks.sandbox.cloud.glue.store import Catalog, Table

PAGE_SIZE = 100
_ATTRIBUTES = {"NAME": "Name", "TABLE_TYPE": "TableType"}


def create_table(catalog: Catalog, request: Json) -> Json:
    tables = catalog.database(request["DatabaseName"]).tables
    entry = _entry(catalog, request)
    if entry["Name"] in tables:
        raise already_exists("Table")
    entry |= {"CreateTime": entry["UpdateTime"], "VersionId": "0"}
    tables[entry["Name"]] = Table(entry, indexes=request.get("PartitionIndexes", []))
    return {}


def get_table(catalog: Catalog, request: Json) -> Json:
    return {"Table": catalog.table(request["DatabaseName"], request["Name"]).entry}


def get_tables(catalog: Catalog, request: Json) -> Json:
    database, pattern = catalog.database(request["DatabaseName"]), name_pattern(request.get("Expression") or ".*")

    def wanted(entry: Json) -> bool:
        return bool(pattern.fullmatch(entry["Name"])) and catalog.shows(f"table/{database.name}/{entry['Name']}")

    entries = {name: table.entry for name, table in database.tables.items()}
    reply = page(request, "TableList", entries, PAGE_SIZE, wanted)
    if (asked := request.get("AttributesToGet")) is not None:
        if "NAME" not in asked:
            raise invalid_input("AttributesToGet must include NAME")
        fields = [field for attribute, field in _ATTRIBUTES.items() if attribute in asked]
        reply["TableList"] = [{key: entry[key] for key in fields if key in entry} for entry in reply["TableList"]]
    return reply


def update_table(catalog: Catalog, request: Json) -> Json:
    """Replace the whole entry of the table that the input names. A table can therefore not be renamed."""
    entry = _entry(catalog, request)
    table = catalog.table(request["DatabaseName"], entry["Name"])
    version = table.entry["VersionId"]
    if request.get("VersionId", version) != version:
        raise AwsError("ConcurrentModificationException", "Update table failed due to concurrent modifications.")
    if not request.get("SkipArchive"):
        table.archive[version] = table.entry
    table.entry = entry | {"CreateTime": table.entry["CreateTime"], "VersionId": str(int(version) + 1)}
    return {}


def delete_table(catalog: Catalog, request: Json) -> Json:
    table = catalog.table(request["DatabaseName"], request["Name"])
    del catalog.database(request["DatabaseName"]).tables[table.entry["Name"]]
    return {}


def batch_delete_table(catalog: Catalog, request: Json) -> Json:
    database, errors = catalog.database(request["DatabaseName"]), []
    for name in request["TablesToDelete"]:
        if not database.tables.pop(name.lower(), None):
            errors.append({"TableName": name, **detail(entity_not_found(f"Table {name.lower()}"))})
    return {"Errors": errors}


def get_table_version(catalog: Catalog, request: Json) -> Json:
    table = catalog.table(request["DatabaseName"], request["TableName"])
    asked = request.get("VersionId", table.entry["VersionId"])
    for version in _versions(table):
        if version["VersionId"] == asked:
            return {"TableVersion": version}
    raise entity_not_found("Version")


def get_table_versions(catalog: Catalog, request: Json) -> Json:
    versions = _versions(catalog.table(request["DatabaseName"], request["TableName"]))
    newest_first = {str(10**12 - 1 - int(version["VersionId"])): version for version in versions}
    return page(request, "TableVersions", newest_first, PAGE_SIZE, lambda _: True)


def get_partition_indexes(catalog: Catalog, request: Json) -> Json:
    table = catalog.table(request["DatabaseName"], request["TableName"])
    types = {key["Name"]: key.get("Type", "string") for key in table.entry.get("PartitionKeys", ())}
    described = [
        {
            "IndexName": index["IndexName"],
            "Keys": [{"Name": name, "Type": types.get(name)} for name in index["Keys"]],
            "IndexStatus": "ACTIVE",
        }
        for index in table.indexes
    ]
    return {"PartitionIndexDescriptorList": described}


def _versions(table: Table) -> list[Json]:
    return [{"Table": entry, "VersionId": entry["VersionId"]} for entry in (*table.archive.values(), table.entry)]


def _entry(catalog: Catalog, request: Json) -> Json:
    if "TableInput" not in request:
        raise invalid_input("TableInput is required")
    name = request["TableInput"]["Name"].lower()
    if request.get("Name", name).lower() != name:
        raise invalid_input("Name must be the name in TableInput")
    return {
        **request["TableInput"],
        "Name": name,
        "DatabaseName": request["DatabaseName"].lower(),
        "CatalogId": catalog.id,
        "UpdateTime": int(time.time()),
        "IsRegisteredWithLakeFormation": False,
    }
