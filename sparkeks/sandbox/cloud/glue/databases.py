"""Glue's calls on databases and their tags."""

import time

from sparkeks.sandbox.cloud.api import Json
from sparkeks.sandbox.cloud.glue.errors import already_exists, entity_not_found, invalid_input
from sparkeks.sandbox.cloud.glue.listing import page
from sparkeks.sandbox.cloud.glue.store import Catalog, Database

PAGE_SIZE = 100


def create_database(catalog: Catalog, request: Json) -> Json:
    entry = _entry(catalog, request["DatabaseInput"], created=int(time.time()))
    if entry["Name"] in catalog.databases:
        raise already_exists("Database")
    catalog.databases[entry["Name"]] = Database(entry, tags=dict(request.get("Tags", {})))
    return {}


def get_database(catalog: Catalog, request: Json) -> Json:
    return {"Database": catalog.database(request["Name"]).entry}


def get_databases(catalog: Catalog, request: Json) -> Json:
    entries = {name: database.entry for name, database in catalog.databases.items()}
    return page(request, "DatabaseList", entries, PAGE_SIZE, lambda entry: catalog.shows(f"database/{entry['Name']}"))


def update_database(catalog: Catalog, request: Json) -> Json:
    database = catalog.database(request["Name"])
    entry = _entry(catalog, request["DatabaseInput"], created=database.entry["CreateTime"])
    if entry["Name"] != database.name:
        raise invalid_input("Database cannot be renamed")
    database.entry = entry
    return {}


def delete_database(catalog: Catalog, request: Json) -> Json:
    del catalog.databases[catalog.database(request["Name"]).name]
    return {}


def get_tags(catalog: Catalog, request: Json) -> Json:
    return {"Tags": dict(_tags(catalog, request))}


def tag_resource(catalog: Catalog, request: Json) -> Json:
    _tags(catalog, request).update(request["TagsToAdd"])
    return {}


def untag_resource(catalog: Catalog, request: Json) -> Json:
    tags = _tags(catalog, request)
    for key in request["TagsToRemove"]:
        tags.pop(key, None)
    return {}


def _entry(catalog: Catalog, given: Json, created: int) -> Json:
    return {**given, "Name": given["Name"].lower(), "CreateTime": created, "CatalogId": catalog.id}


def _tags(catalog: Catalog, request: Json) -> dict[str, str]:
    _, is_database, name = request["ResourceArn"].partition(":database/")
    if not is_database:
        raise entity_not_found(f"Resource {request['ResourceArn']}")
    return catalog.database(name).tags
