"""Where the tables of a Glue database have their data, and which teams can read it there."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# The S3 URLs, or other addresses, of each table's data.
Places = Mapping[str, set[str]]


def table_places(glue: Any, database: str) -> Places:
    """Return the data locations of each table. Iceberg, Spark and Hive each use their own field; a view has none."""
    fields = "StorageDescriptor.Location, Parameters.metadata_location, StorageDescriptor.SerdeInfo.Parameters.path"
    pages = glue.get_paginator("get_tables").paginate(DatabaseName=database)
    return {name: set(filter(None, places)) for name, *places in pages.search(f"TableList[].[Name, {fields}]")}


def bucket_of(location: str) -> str | None:
    return found[1] if (found := re.match(r"s3[an]?://([^/]+)", location)) else None


def missing_grants(tables: Places, location: str, owner: str, readable: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the `buckets` entries that teams would lack if the database at `location` went to `owner`.

    The owner needs every table in that bucket. A team that is granted the database needs the database's folders.
    """
    bucket, database_folder = bucket_of(location), location.rpartition("/")[2]
    folders = set()
    for place in (place for places in tables.values() for place in places if bucket_of(place) == bucket):
        url = re.sub(r"^s3[an]:", "s3:", place).rstrip("/")
        start, found, _ = url.partition(f"/{database_folder}/")
        folders.add(f"{start}/{database_folder}" if found else url)
    outermost = sorted(folder for folder in folders if not _is_within(folder, folders - {folder}))
    return [
        f"add {{name: {bucket}, prefix: {'/'.join(folder.split('/')[3:])}, "
        f"access: {'write' if team == owner else 'read'}}} to sparkeks:teams.{team}.buckets"
        for team, allowed in sorted(readable.items())
        for folder in outermost
        if (team == owner or folder.endswith(f"/{database_folder}")) and not _is_within(folder, allowed)
    ]


def some(tables: Iterable[str]) -> str:
    listed = sorted(tables)
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5} more" if len(listed) > 5 else "")


def _is_within(url: str, folders: Iterable[str]) -> bool:
    return any(f"{url}/".startswith(f"{folder}/") for folder in folders)
