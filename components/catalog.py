"""Each team's Glue databases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pulumi

from sparkeks.model import database_folders
from sparkeks.model.platform import Team
from sparkeks.providers.databases import Database, DatabaseProvider

from .context import Cloud, resolved


@dataclass(frozen=True)
class CatalogArgs:
    cloud: Cloud
    teams: Sequence[Team]
    bucket_name: pulumi.Input[str]


class Catalog(pulumi.ComponentResource):
    """Creates the databases, or takes over kept ones. It deletes none: `Storage` does, along with the bucket."""

    def __init__(self, name: str, args: CatalogArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("sparkeks:index:Catalog", name, None, opts)
        self._args, self._bucket = args, pulumi.Output.from_input(args.bucket_name)
        self.databases: list[Database] = []
        for team in args.teams:
            if team.database:
                self.databases.append(self._database(f"{name}-{team.name}", team, team.database))
            # These resource names leave out the team, so that a move to another team is an update.
            self.databases += [self._database(f"{name}/{database}", team, database) for database in team.own_databases]
        self.register_outputs({})

    def _database(self, name: str, team: Team, database: str) -> Database:
        cloud, teams = self._args.cloud, self._args.teams
        props: dict[str, Any] = {
            "cluster": cloud.cluster_name,
            "team": team.name,
            "login": dict(cloud.login),
            "database": database,
            "arn": cloud.arn("glue", f"database/{database}"),
            "location": self._bucket.apply(lambda bucket: database_folders.location(bucket, team, database)),
            "tags": dict(cloud.tags),
        }
        if database in team.own_databases:
            readable = self._bucket.apply(lambda bucket: database_folders.readable_folders(bucket, teams, database))
            props["readable"] = resolved(readable)
        return Database(DatabaseProvider(), name, props, pulumi.ResourceOptions(parent=self))
