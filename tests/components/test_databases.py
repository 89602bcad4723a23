"""The database providers against moto. tests/e2e/permissions/ runs them under the real engine."""

import re

import boto3
import pytest
import yaml
from moto import mock_aws

from sparkeks.providers import databases as provider
from sparkeks.providers.databases import DatabaseError, DatabaseProvider, DatabaseSweepProvider

REGION, NAME = "eu-west-1", "a_b_c"
LOGIN = {"region": REGION, "account_id": "123456789012"}


def props(bucket, cluster="a-b", team="c", **tags):
    return {
        "cluster": cluster,
        "team": team,
        "login": LOGIN,
        "database": NAME,
        "arn": f"arn:aws:glue:{REGION}:123456789012:database/{NAME}",
        "location": f"s3://{bucket}/teams/{team}/data/tables/{NAME}.db",
        "tags": {"sparkeks/cluster": cluster, **tags},
    }


@pytest.fixture
def glue():
    with mock_aws():
        boto3.client("s3", "us-east-1").create_bucket(Bucket="kept")
        yield boto3.client("glue", REGION)


def destroy(bucket, cluster="a-b", delete=True):
    DatabaseProvider().delete(NAME, props(bucket))
    DatabaseSweepProvider().delete(cluster, {"cluster": cluster, "login": LOGIN, "delete": delete})


def databases(glue):
    return [each["Name"] for each in glue.get_databases()["DatabaseList"]]


def test_another_cluster_whose_team_gives_the_same_name_neither_takes_nor_deletes_it(glue):
    DatabaseProvider().create(props("gone"))
    destroy("gone", cluster="a")
    with pytest.raises(DatabaseError, match="was not created for the team b-c"):
        DatabaseProvider().create(props("new", cluster="a", team="b-c"))
    assert databases(glue) == [NAME]


def test_a_live_stacks_database_is_not_taken_over_but_a_killed_up_is_resumed(glue):
    DatabaseProvider().create(props("kept"))
    with pytest.raises(DatabaseError, match="in use by another stack"):
        DatabaseProvider().create(props("new"))
    assert DatabaseProvider().create(props("kept")).id == NAME


@pytest.mark.parametrize(
    ("bucket", "delete", "left"), [("gone", True, []), ("kept", True, [NAME]), ("gone", False, [NAME])]
)
def test_a_database_is_deleted_only_on_request_and_once_its_bucket_has_gone(glue, bucket, delete, left):
    DatabaseProvider().create(props(bucket))
    glue.create_table(DatabaseName=NAME, TableInput={"Name": "a_view"})
    destroy(bucket, delete=delete)
    assert databases(glue) == left


@pytest.mark.parametrize(
    "table",
    [
        {"Parameters": {"metadata_location": "s3://kept/t/metadata/1.json"}},
        {"StorageDescriptor": {"Location": "s3://gone/t", "SerdeInfo": {"Parameters": {"path": "s3a://kept/t"}}}},
        {"StorageDescriptor": {"Location": "warehouse.public.orders"}},
    ],
)
def test_a_table_whose_data_outlives_the_bucket_is_kept(glue, table):
    DatabaseProvider().create(props("gone"))
    glue.create_table(DatabaseName=NAME, TableInput={"Name": "t", **table})
    destroy("gone")
    assert glue.get_table(DatabaseName=NAME, Name="t")["Table"]["Name"] == "t"


def test_an_update_changes_the_tags_and_keeps_what_others_added(glue):
    old, new = props("kept", owner="ana"), props("kept", centre="42")
    DatabaseProvider().create(old)
    parameters = glue.get_database(Name=NAME)["Database"]["Parameters"] | {"theirs": "1"}
    glue.update_database(Name=NAME, DatabaseInput={"Name": NAME, "Description": "Ours", "Parameters": parameters})
    DatabaseProvider().update(NAME, old, new)
    found = glue.get_database(Name=NAME)["Database"]
    assert (found["Description"], found["Parameters"], found["LocationUri"]) == ("Ours", parameters, new["location"])
    assert glue.get_tags(ResourceArn=new["arn"])["Tags"] == new["tags"]


@pytest.fixture
def said(monkeypatch):
    lines = []
    monkeypatch.setattr(provider, "say", lines.append)
    return lines


def own(team, bucket="kept", cluster="a-b", **readable):
    """The inputs of `bronze`, one of the team's `ownDatabases`."""
    return props(bucket, cluster, team) | {
        "database": "bronze",
        "arn": f"arn:aws:glue:{REGION}:123456789012:database/bronze",
        "location": f"s3://{bucket}/teams/{team}/data/databases/bronze.db",
        "readable": {team: [f"s3://{bucket}/teams/{team}"]} | readable,
    }


def add_table(glue, database, location, name="t"):
    table = {"StorageDescriptor": {"Location": location}, "Parameters": {"metadata_location": f"{location}/m/1.json"}}
    glue.create_table(DatabaseName=database, TableInput={"Name": name, **table})


def grants_in(text):
    return [(team, yaml.safe_load(grant)) for grant, team in re.findall(r"add (\{.*?\}) to \S+\.(\w+)\.buckets", text)]


def test_a_database_at_the_tables_folder_is_pointed_one_level_down_and_keeps_its_tables(glue):
    old = props("kept") | {"location": "s3://kept/teams/c/data/tables"}
    DatabaseProvider().create(old)
    add_table(glue, NAME, "s3://kept/teams/c/data/tables/t")
    assert not DatabaseProvider().diff(NAME, old, props("kept")).replaces
    DatabaseProvider().update(NAME, old, props("kept"))
    assert glue.get_database(Name=NAME)["Database"]["LocationUri"] == f"s3://kept/teams/c/data/tables/{NAME}.db"
    table = glue.get_table(DatabaseName=NAME, Name="t")["Table"]
    assert table["StorageDescriptor"]["Location"] == "s3://kept/teams/c/data/tables/t"


@pytest.mark.parametrize(
    ("inputs", "prefix"),
    [(props, "teams/c/data/tables"), (lambda bucket: own("c", bucket), "teams/c/data/databases/bronze.db")],
)
def test_taking_over_a_kept_database_names_the_grant_for_its_old_tables(glue, said, inputs, prefix):
    name = DatabaseProvider().create(inputs("kept")).id
    add_table(glue, name, f"s3://kept/{prefix}/t")
    DatabaseProvider().delete(name, inputs("kept"))
    DatabaseProvider().create(inputs("new"))
    assert glue.get_database(Name=name)["Database"]["LocationUri"] == inputs("new")["location"]
    assert f"{{name: kept, prefix: {prefix}, access: write}}" in said[-1]


@pytest.mark.parametrize(("bucket", "left"), [("gone", []), ("kept", ["bronze"])])
def test_an_own_database_goes_only_with_its_bucket(glue, bucket, left):
    DatabaseProvider().create(own("c", bucket))
    DatabaseProvider().delete("bronze", own("c", bucket))
    assert databases(glue) == ["bronze"]
    DatabaseSweepProvider().delete("a-b", {"cluster": "a-b", "login": LOGIN, "delete": True})
    assert databases(glue) == left


def test_someone_elses_database_is_left_alone_and_the_message_names_databases(glue):
    glue.create_database(DatabaseInput={"Name": "bronze", "LocationUri": "s3://theirs"})
    with pytest.raises(DatabaseError, match=r"\{name: bronze, access: write\} to sparkeks:teams.c.databases"):
        DatabaseProvider().create(own("c"))
    assert glue.get_database(Name="bronze")["Database"]["LocationUri"] == "s3://theirs"


def test_a_name_that_another_stack_has_names_its_cluster(glue):
    DatabaseProvider().create(own("c", cluster="prod"))
    with pytest.raises(DatabaseError, match="but for the cluster prod"):
        DatabaseProvider().create(own("c", "new"))


def test_an_empty_database_moves_to_another_team(glue):
    DatabaseProvider().create(own("c"))
    DatabaseProvider().update("bronze", own("c"), own("d"))
    found = glue.get_database(Name="bronze")["Database"]
    assert (found["LocationUri"], found["Parameters"][provider.TEAM]) == (own("d")["location"], "d")
    assert "team d " in found["Description"]


@pytest.mark.parametrize("in_one_step", [True, False])
def test_a_database_with_tables_moves_only_once_its_users_can_read_them(glue, in_one_step):
    folder, raw = "teams/c/data/databases/bronze.db", "teams/c/data/raw"
    DatabaseProvider().create(own("c"))
    add_table(glue, "bronze", f"s3a://kept/{folder}/t")
    add_table(glue, "bronze", f"s3://kept/{raw}", "external")
    add_table(glue, "bronze", "s3://lake/events", "elsewhere")
    if not in_one_step:
        DatabaseProvider().delete("bronze", own("c"))
    before = glue.get_database(Name="bronze")["Database"]

    def move(**readable):
        inputs = own("d", c=["s3://kept/teams/c"], **readable)
        return (
            DatabaseProvider().update("bronze", own("c"), inputs) if in_one_step else DatabaseProvider().create(inputs)
        )

    with pytest.raises(DatabaseError) as raised:
        move(guest=["s3://kept/teams/guest", "s3://kept/teams/c/data/data"])
    assert grants_in(str(raised.value)) == [
        ("d", {"name": "kept", "prefix": folder, "access": "write"}),
        ("d", {"name": "kept", "prefix": raw, "access": "write"}),
        ("guest", {"name": "kept", "prefix": folder, "access": "read"}),
    ]
    assert glue.get_database(Name="bronze")["Database"] == before
    move(d=[f"s3://kept/{folder}", f"s3://kept/{raw}"], guest=[f"s3://kept/{folder}"])
    marks = glue.get_database(Name="bronze")["Database"]["Parameters"]
    assert marks == {"sparkeks/cluster": "a-b", provider.TEAM: "d"}
