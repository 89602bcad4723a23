"""The teams' Glue databases, which last as long as their bucket. State refers to these classes by module and name.

A provider cannot tell `pulumi destroy` from the removal of one team, so deleting a `Database` only releases it. The
`DatabaseSweep` is deleted after the bucket, and takes the databases whose bucket has really gone.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pulumi import dynamic

from sparkeks.base.names import CLUSTER_TAG, tables_prefix
from sparkeks.providers.database_tables import Places, bucket_of, missing_grants, some, table_places
from sparkeks.providers.session import session
from sparkeks.providers.teardown import Passive, say, skipped

Record = dict[str, Any]

# These parameters and CLUSTER_TAG record a database's owner. Another cluster and team could produce the same name.
TEAM = "sparkeks/team"
RELEASED = "sparkeks/released"
# UpdateDatabase replaces the whole definition.
_DEFINITION = ("Name", "Description", "LocationUri", "Parameters", "CreateTableDefaultPermissions")


class DatabaseError(Exception):
    """A database that exists cannot be taken over by this stack."""


class DatabaseProvider(Passive):
    def create(self, props: Record) -> dynamic.CreateResult:
        self._apply(props, {})
        return dynamic.CreateResult(props["database"], props)

    def diff(self, _id: str, _olds: Record, _news: Record) -> dynamic.DiffResult:
        renamed = ["database"] if _olds["database"] != _news["database"] else []
        return dynamic.DiffResult(changes=_olds != _news, replaces=renamed)

    def update(self, _id: str, _olds: Record, _news: Record) -> dynamic.UpdateResult:
        self._apply(_news, _olds)
        return dynamic.UpdateResult(_news)

    def read(self, id_: str, props: Record) -> dynamic.ReadResult:
        """After a refresh, `up` makes a database again that someone deleted."""
        return dynamic.ReadResult(id_ if find(session(props["login"]).client("glue"), id_) else "", props)

    def delete(self, _id: str, _props: Record) -> None:
        if skipped():
            return
        glue = session(_props["login"]).client("glue")
        found = find(glue, _props["database"])
        if found and owner_of(found, _props["cluster"]) == _props["team"]:
            _redefine(glue, found, Parameters={**found["Parameters"], RELEASED: "true"})
            say(
                f"Glue database {_id} and its tables are kept for as long as s3://{bucket_of(_props['location'])} "
                "exists."
            )

    def _apply(self, props: Record, olds: Record) -> None:
        glue, name = session(props["login"]).client("glue"), props["database"]
        found = find(glue, name)
        if not found:
            definition = {
                "Name": name,
                "Description": _description(props["cluster"], props["team"]),
                "LocationUri": props["location"],
                "Parameters": {CLUSTER_TAG: props["cluster"], TEAM: props["team"]},
            }
            glue.create_database(DatabaseInput=definition, Tags=props["tags"])
            return
        listed, previous = "readable" in props, owner_of(found, props["cluster"])
        if previous is None or (previous != props["team"] and not listed):
            raise DatabaseError("; ".join(not_ours(found, props["team"], listed=listed)))
        # A killed `up` can leave a database that is not in state. Its location is in this stack's bucket.
        is_in_our_bucket = bucket_of(found.get("LocationUri", "")) == bucket_of(props["location"])
        if not olds and RELEASED not in found["Parameters"] and not is_in_our_bucket:
            raise DatabaseError(
                f"Glue database {name} is in use by another stack whose cluster is named {props['cluster']}, at "
                f"{found.get('LocationUri')}; set `sparkeks:name`, or if that stack is gone, add the parameter "
                f"{RELEASED}=true to the database with `aws glue update-database`"
            )
        is_moving = previous != props["team"]
        if is_moving and (refusal := blocked_move(glue, found, props["team"], props["readable"])):
            raise DatabaseError("; ".join(refusal))
        in_use = {key: value for key, value in found["Parameters"].items() if key != RELEASED} | {TEAM: props["team"]}
        changes = {"LocationUri": props["location"], "Parameters": in_use}
        if found.get("Description") == _description(props["cluster"], previous):
            changes["Description"] = _description(props["cluster"], props["team"])
        _redefine(glue, found, **changes)
        if stale := sorted(olds.get("tags", {}).keys() - props["tags"].keys()):
            glue.untag_resource(ResourceArn=props["arn"], TagsToRemove=stale)
        glue.tag_resource(ResourceArn=props["arn"], TagsToAdd=props["tags"])
        if is_moving:
            say(
                f"Moved Glue database {name} from the team {previous} to {props['team']}. Its tables' files stay "
                f"where they are, and new tables go to {props['location']}."
            )
        elif not olds:
            say(_adopted(props, table_places(glue, name)))


class DatabaseSweepProvider(Passive):
    def delete(self, _id: str, _props: Record) -> None:
        if skipped():
            return
        aws = session(_props["login"])
        glue, s3 = aws.client("glue"), aws.client("s3")

        @cache
        def is_gone(bucket: str | None) -> bool:
            """Say whether the bucket has been deleted. One that we may not access still exists."""
            try:
                if bucket:
                    s3.head_bucket(Bucket=bucket)
            except s3.exceptions.ClientError as error:
                return error.response["Error"]["Code"] in ("404", "NoSuchBucket")
            return False

        for database in list(glue.get_paginator("get_databases").paginate().search("DatabaseList")):
            name, marks = database["Name"], database.get("Parameters") or {}
            if marks.get(CLUSTER_TAG) != _props["cluster"] or RELEASED not in marks:
                continue
            by_hand = f"To delete it: aws glue delete-database --name {name} --region {aws.region_name}"
            if not (_props["delete"] and is_gone(bucket_of(database.get("LocationUri", "")))):
                say(f"Kept Glue database {name}, which a later `pulumi up` takes over. {by_hand}")
                continue
            # A view has no location, and goes only with its database.
            stored = {table: places for table, places in table_places(glue, name).items() if places}
            alive = [table for table, places in stored.items() if not all(is_gone(bucket_of(p)) for p in places)]
            if not alive:
                glue.delete_database(Name=name)
                say(f"Deleted Glue database {name} with its bucket.")
                continue
            for table in stored.keys() - alive:
                glue.delete_table(DatabaseName=name, Name=table)
            say(
                f"Kept Glue database {name}, because these tables have their data outside the stack's bucket: "
                f"{some(alive)}. {by_hand}"
            )


class Database(dynamic.Resource, module="sparkeks", name="Database"):
    """Inputs: `cluster`, `team`, `login`, `database` (its name), `arn`, `location` and `tags`.

    One of a team's `ownDatabases` also has `readable`: the S3 folders of each team that uses it.
    """


class DatabaseSweep(dynamic.Resource, module="sparkeks", name="DatabaseSweep"):
    """Inputs: `cluster`, `login` and `delete`. The bucket must depend on it."""


def find(glue: Any, name: str) -> Record | None:
    try:
        return dict(glue.get_database(Name=name)["Database"])
    except glue.exceptions.EntityNotFoundException:
        return None


def owner_of(database: Record, cluster: str) -> str | None:
    """Return the team that a stack with this cluster name created the database for, if one did."""
    marks = database.get("Parameters") or {}
    return marks.get(TEAM) if marks.get(CLUSTER_TAG) == cluster else None


def not_ours(database: Record, team: str, *, listed: bool) -> tuple[str, str]:
    """Return the message and the fix for a database that is in the way. `listed` says that `ownDatabases` names it."""
    name = database["Name"]
    message = f"Glue database {name} already exists, and was not created for the team {team} of this stack"
    if not listed:
        return message, "rename the team, set `sparkeks:name`, or move that database's tables elsewhere and delete it"
    if cluster := (database.get("Parameters") or {}).get(CLUSTER_TAG):
        message += f" but for the cluster {cluster}, and all stacks of an account and region share one catalog"
    fix = (
        f"to use it as it is, remove it from `ownDatabases`, add {{name: {name}, access: write}} to "
        f"sparkeks:teams.{team}.databases, and grant its tables' buckets; otherwise choose another name"
    )
    return message, fix


def blocked_move(
    glue: Any, database: Record, team: str, readable: Mapping[str, Sequence[str]]
) -> tuple[str, str] | None:
    """Return a message and a fix if giving the database to `team` would put its tables out of a team's reach."""
    name, previous = database["Name"], database["Parameters"][TEAM]
    grants = missing_grants(table_places(glue, name), database.get("LocationUri", ""), team, readable)
    if not grants:
        return None
    message = (
        f"Glue database {name} cannot move from the team {previous} to {team} yet, because its tables' files would "
        "stay in folders that its users cannot read"
    )
    fix = f"{', and '.join(grants)}; or leave it with {previous}, and grant it to {team} under `databases`"
    return message, fix


def _description(cluster: str, team: str) -> str:
    return f"Tables of the team {team} on the Spark cluster {cluster}"


def _redefine(glue: Any, database: Record, **changes: Any) -> None:
    kept = {key: database[key] for key in _DEFINITION if key in database}
    glue.update_database(Name=database["Name"], DatabaseInput=kept | changes)


def _adopted(props: Record, tables: Places) -> str:
    ours = bucket_of(props["location"])
    prefix = props["location"].split("/", 3)[3] if "readable" in props else tables_prefix(props["team"])
    earlier: dict[str | None, list[str]] = {}
    for table, places in tables.items():
        for bucket in {bucket_of(place) for place in places if f"/{prefix}/" in place} - {ours}:
            earlier.setdefault(bucket, []).append(table)
    lines = [f"Took over the kept Glue database {props['database']}. New tables go to {props['location']}."]
    lines += [
        f"The tables {some(listed)} are in the kept bucket {bucket}, which the team's jobs cannot access without a "
        f"grant. Add this to sparkeks:teams.{props['team']}.buckets, with `access: read` if reading is enough: "
        f"{{name: {bucket}, prefix: {prefix}, access: write}}"
        for bucket, listed in earlier.items()
    ]
    return "\n".join(lines)
