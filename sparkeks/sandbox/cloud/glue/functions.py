"""Glue's calls on user-defined functions."""

import time

from sparkeks.sandbox.cloud.api import Json
from sparkeks.sandbox.cloud.glue.errors import already_exists, entity_not_found, invalid_input
from sparkeks.sandbox.cloud.glue.listing import name_pattern, page
from sparkeks.sandbox.cloud.glue.store import Catalog, Database

PAGE_SIZE = 100


def create_user_defined_function(catalog: Catalog, request: Json) -> Json:
    database = catalog.database(request["DatabaseName"])
    entry = _entry(database, request["FunctionInput"], created=int(time.time()))
    if entry["FunctionName"] in database.functions:
        raise already_exists("Function")
    database.functions[entry["FunctionName"]] = entry
    return {}


def get_user_defined_function(catalog: Catalog, request: Json) -> Json:
    return {"UserDefinedFunction": _find(catalog.database(request["DatabaseName"]), request["FunctionName"])}


def get_user_defined_functions(catalog: Catalog, request: Json) -> Json:
    """List a database's functions, or those of all databases if the request names none."""
    pattern = name_pattern(request["Pattern"])
    named = request.get("DatabaseName")
    databases = [catalog.database(named)] if named else catalog.databases.values()

    def wanted(entry: Json) -> bool:
        resource = f"userDefinedFunction/{entry['DatabaseName']}/{entry['FunctionName']}"
        return bool(pattern.fullmatch(entry["FunctionName"])) and catalog.shows(resource)

    entries = {f"{each.name}/{name}": entry for each in databases for name, entry in each.functions.items()}
    return page(request, "UserDefinedFunctions", entries, PAGE_SIZE, wanted)


def update_user_defined_function(catalog: Catalog, request: Json) -> Json:
    database = catalog.database(request["DatabaseName"])
    old = _find(database, request["FunctionName"])
    new = _entry(database, request["FunctionInput"], created=old["CreateTime"])
    if new["FunctionName"] != old["FunctionName"] and new["FunctionName"] in database.functions:
        raise already_exists("Function")
    del database.functions[old["FunctionName"]]
    database.functions[new["FunctionName"]] = new
    return {}


def delete_user_defined_function(catalog: Catalog, request: Json) -> Json:
    database = catalog.database(request["DatabaseName"])
    del database.functions[_find(database, request["FunctionName"])["FunctionName"]]
    return {}


def _find(database: Database, name: str) -> Json:
    if name.lower() not in database.functions:
        raise entity_not_found(f"Function {name.lower()}")
    return database.functions[name.lower()]


def _entry(database: Database, given: Json, created: int) -> Json:
    if "FunctionName" not in given:
        raise invalid_input("FunctionName is required")
    return {
        **given,
        "FunctionName": given["FunctionName"].lower(),
        "DatabaseName": database.name,
        "CatalogId": database.entry["CatalogId"],
        "CreateTime": created,
    }
