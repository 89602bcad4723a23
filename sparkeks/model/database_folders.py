"""Where the teams' Glue databases keep their tables, within the stack's bucket."""

from collections.abc import Sequence

from sparkeks.base import names
from sparkeks.model.platform import Team


def own_database_prefix(team: str, database: str) -> str:
    """Return the folder of one of a team's `ownDatabases`."""
    return f"{names.team_prefix(team)}/{names.DATA_FOLDER}/{names.DATABASES_FOLDER}/{database}.db"


def location(bucket: str, team: Team, database: str) -> str:
    """Return a database's LocationUri.

    That of the team's database is one level down in `tables/`, where Iceberg tables may lie directly. A dropped one
    leaves its folder behind, and Spark refuses to create a table in a folder that has files.
    """
    if database in team.own_databases:
        return f"s3://{bucket}/{own_database_prefix(team.name, database)}"
    return f"s3://{bucket}/{names.tables_prefix(team.name)}/{database}.db"


def readable_folders(bucket: str, teams: Sequence[Team], database: str) -> dict[str, list[str]]:
    """For each team that has the database in `ownDatabases` or is granted it, return the S3 URLs that it can read."""
    return {
        team.name: [
            f"s3://{bucket}/{team.prefix}",
            *(f"s3://{bucket}/{granted.prefix}" for granted in team.databases if granted.prefix),
            *(f"s3://{grant.bucket}/{grant.prefix}".rstrip("/") for grant in team.grants),
        ]
        for team in teams
        if database in team.own_databases or any(granted.name == database for granted in team.databases)
    }
