"""What a catalog holds. Each `entry` is in the form that Glue's Get calls return."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sparkeks.sandbox.cloud.api import Json
from sparkeks.sandbox.cloud.glue.errors import entity_not_found


@dataclass
class Table:
    entry: Json
    archive: dict[str, Json] = field(default_factory=dict)  # earlier entries, by VersionId
    partitions: dict[str, Json] = field(default_factory=dict)
    indexes: list[Json] = field(default_factory=list)


@dataclass
class Database:
    entry: Json
    tags: dict[str, str] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    functions: dict[str, Json] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.entry["Name"])


@dataclass(frozen=True)
class Catalog:
    """One region's catalog, as one caller sees it. Names are stored and looked up in lower case."""

    id: str
    databases: dict[str, Database]
    # Whether a listing shows the caller a resource, given as the end of its ARN, such as `database/sales`.
    shows: Callable[[str], bool]

    def database(self, name: str) -> Database:
        if name.lower() not in self.databases:
            raise entity_not_found(f"Database {name.lower()}")
        return self.databases[name.lower()]

    def table(self, database: str, name: str) -> Table:
        tables = self.database(database).tables
        if name.lower() not in tables:
            raise entity_not_found(f"Table {name.lower()}")
        return tables[name.lower()]
