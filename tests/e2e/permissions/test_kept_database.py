"""The databases through destroy, a second `up` and changed settings, with the real engine."""

import re

import pytest
import yaml

GLUE, DELETE = {"catalog": {"glue": True}}, {"storage": {"deleteOnDestroy": True}}
A, B = "sparkeks_dev_a", "sparkeks_dev_b"


def add_table(small, database, name):
    glue = small.aws.client("glue")
    location = f"{glue.get_database(Name=database)['Database']['LocationUri']}/{name}"
    glue.create_table(DatabaseName=database, TableInput={"Name": name, "StorageDescriptor": {"Location": location}})
    bucket, key = location.split("/", 3)[2:]
    small.aws.client("s3").put_object(Bucket=bucket, Key=f"{key}/rows", Body=b"rows")


def tables(small, database):
    return sorted(table["Name"] for table in small.aws.client("glue").get_tables(DatabaseName=database)["TableList"])


def test_no_table_is_lost_in_the_life_of_a_stack(small):
    destroy_keeps_the_database_with_the_bucket(small)
    the_next_up_takes_it_over_and_names_the_grant_for_its_old_tables(small)
    removing_a_team_or_the_catalog_deletes_no_table_even_with_delete_on_destroy(small)
    a_refresh_notices_a_database_that_someone_deleted(small)
    an_own_database_moves_to_another_team_once_that_team_can_read_its_tables(small)
    a_database_of_someone_elses_stops_the_up(small)
    delete_on_destroy_takes_only_the_tables_of_the_deleted_bucket(small)


def destroy_keeps_the_database_with_the_bucket(small):
    small.up_with({"a": {}}, **GLUE)
    small.kept_bucket = small.outputs["bucketName"]
    add_table(small, A, "old")
    said = small.destroy().stdout
    assert small.inventory() - small.before == {f"s3 {small.kept_bucket}", f"glue {A}"}
    assert tables(small, A) == ["old"]
    assert f"Kept Glue database {A}" in said


def the_next_up_takes_it_over_and_names_the_grant_for_its_old_tables(small):
    said = small.up_with({"a": {}, "b": {}}, **GLUE)
    bucket = small.outputs["bucketName"]
    assert bucket != small.kept_bucket
    location = small.aws.client("glue").get_database(Name=A)["Database"]["LocationUri"]
    assert location == f"s3://{bucket}/teams/a/data/tables/{A}.db"
    grant = yaml.safe_load(re.search(r"\{name: [^}]+\}", said)[0])
    assert grant == {"name": small.kept_bucket, "prefix": "teams/a/data/tables", "access": "write"}
    small.up_changes_nothing()


def removing_a_team_or_the_catalog_deletes_no_table_even_with_delete_on_destroy(small):
    add_table(small, A, "new")
    add_table(small, B, "theirs")
    small.up_with({"a": {}, "b": {}}, **GLUE, **DELETE)
    said = small.up_with({"a": {}}, **DELETE)
    assert (tables(small, A), tables(small, B)) == (["new", "old"], ["theirs"])
    assert f"Kept Glue database {B}" in said
    assert "kept bucket" in small.up_with({"a": {}}, **GLUE, **DELETE)


def a_refresh_notices_a_database_that_someone_deleted(small):
    small.up_with({"a": {}, "c": {}}, **GLUE, **DELETE)
    small.aws.client("glue").delete_database(Name="sparkeks_dev_c")
    small.pulumi("up", "--refresh", "--yes", "--non-interactive")
    assert tables(small, "sparkeks_dev_c") == []


def an_own_database_moves_to_another_team_once_that_team_can_read_its_tables(small):
    small.up_with({"a": {"ownDatabases": ["bronze"]}, "c": {}}, **GLUE, **DELETE)
    add_table(small, "bronze", "events")
    with pytest.raises(AssertionError, match="bronze cannot move from the team a to c"):
        small.up_with({"a": {}, "c": {"ownDatabases": ["bronze"]}}, **GLUE, **DELETE)
    bucket = small.outputs["bucketName"]
    grant = {"name": bucket, "prefix": "teams/a/data/databases/bronze.db", "access": "write"}
    small.up_with({"a": {}, "c": {"ownDatabases": ["bronze"], "buckets": [grant]}}, **GLUE, **DELETE)
    location = small.aws.client("glue").get_database(Name="bronze")["Database"]["LocationUri"]
    assert (location, tables(small, "bronze")) == (f"s3://{bucket}/teams/c/data/databases/bronze.db", ["events"])
    small.up_changes_nothing()


def a_database_of_someone_elses_stops_the_up(small):
    small.aws.client("glue").create_database(DatabaseInput={"Name": "sparkeks_dev_d"})
    with pytest.raises(AssertionError, match="sparkeks_dev_d already exists, and was not created for the team d"):
        small.up_with({"a": {}, "d": {}}, **GLUE, **DELETE)


def delete_on_destroy_takes_only_the_tables_of_the_deleted_bucket(small):
    said = small.destroy().stdout
    assert small.inventory() - small.before == {f"s3 {small.kept_bucket}", f"glue {A}", "glue sparkeks_dev_d"}
    assert tables(small, A) == ["old"]
    assert f"Kept Glue database {A}, because these tables have their data outside the stack's bucket: old" in said
