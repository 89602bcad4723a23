"""A team's access to the Glue Data Catalog.

The actions are those that Spark's metastore and Iceberg's GlueCatalog call. A rename is a CreateTable and a
DeleteTable. No team may create, change or delete a database.
"""

from sparkeks.model.aws.iam import Scope, Statement, allow
from sparkeks.model.platform import Team

READ = (
    "glue:GetDatabase",
    "glue:GetDatabases",
    "glue:GetTable",
    "glue:GetTables",
    "glue:GetPartition",
    "glue:GetPartitions",
    "glue:BatchGetPartition",
    "glue:GetUserDefinedFunction",
    "glue:GetUserDefinedFunctions",
)
CHANGE = (
    "glue:CreateTable",
    "glue:UpdateTable",
    "glue:DeleteTable",
    "glue:CreatePartition",
    "glue:BatchCreatePartition",
    "glue:UpdatePartition",
    "glue:BatchUpdatePartition",
    "glue:DeletePartition",
    "glue:BatchDeletePartition",
    "glue:CreateUserDefinedFunction",
    "glue:UpdateUserDefinedFunction",
    "glue:DeleteUserDefinedFunction",
)


def team_statements(scope: Scope, team: Team) -> list[Statement]:
    """Glue checks a call against the catalog, the database and the table or function, so a statement names all."""
    wanted = [(team.database, "write")] if team.database else []
    wanted += [(name, "write") for name in team.own_databases]
    wanted += [(database.name, database.access) for database in team.databases]
    return [
        allow(
            f"Database{index}",
            (*READ, *CHANGE) if access == "write" else READ,
            [scope.arn("glue", resource) for resource in _resources(name)],
        )
        for index, (name, access) in enumerate(wanted)
    ]


def _resources(database: str) -> list[str]:
    return ["catalog", f"database/{database}", f"table/{database}/*", f"userDefinedFunction/{database}/*"]
