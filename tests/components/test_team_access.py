"""The resources that teams' permissions become, at the sizes of a large company."""

import json
from dataclasses import replace

import pulumi
import pytest

from sparkeks.model.aws import buckets, iam, members, packing
from tests.components.graph import assert_order, one, select
from tests.components.large import long_grants, sso_members, teams
from tests.model.kubernetes.support import changed
from tests.planning import plan

SCOPE = iam.Scope("c" * 40, "us-west-2", "123456789012", "aws", "amazonaws.com")
TEAMS = 8  # enough to fill the bucket policy
POLICY = "arn:aws:iam::123456789012:policy/data/kafka"


@pytest.fixture(scope="module")
def large(stacks):
    listed = teams(TEAMS) | {"spark-team-a": {"buckets": long_grants(50), "policies": [POLICY]}}
    stack = changed(stacks["dev"], teams=listed, cluster={"systemNodes": {"instanceType": "m6g.8xlarge", "count": 4}})
    return plan(replace(stack, cluster_name="n" * 40))


def size(resource, key="policy"):
    return len(resource.inputs[key].replace("<spark-data.bucket>", "b" * 63))


def test_many_members_and_fifty_grants_fit_awss_limits(large):
    assert 15_000 < size(one(large, ":BucketPolicy", "spark-data")) <= 20_480
    assert max(map(size, select(large, ":RolePolicy"))) <= 10_240
    assert max(map(size, select(large, "iam/policy:Policy"))) <= 6_144
    assert max(size(role, "assumeRolePolicy") for role in select(large, "iam/role:Role")) <= 2_048
    attached = select(large, ":RolePolicyAttachment", "spark-teams-spark-team-a/*")
    assert POLICY in [each.inputs["policyArn"] for each in attached]
    assert len(attached) <= 10


def test_each_team_of_a_large_stack_learns_the_role_that_trusts_its_members(large):
    for name, team in teams(TEAMS).items():
        role = one(large, "iam/role:Role", f"spark-data-members-{name}")
        assert json.loads(role.inputs["assumeRolePolicy"])["Statement"][0]["Principal"] == {"AWS": team["members"]}
        share = json.loads(one(large, ":ConfigMap", f"spark-teams-{name}").inputs["data"]["platform.json"])
        assert share["teams"][0]["member_role"] == f"<{role.name}.arn>"


def test_access_is_given_in_its_new_place_before_it_leaves_the_old(large):
    inline = select(large, ":RolePolicy", "spark-teams-spark-team-a")
    assert_order(large, select(large, ":RolePolicyAttachment", "spark-teams-spark-team-a/*"), inline)
    assert_order(
        large, select(large, ":RolePolicy", "spark-data-members-*"), select(large, ":BucketPolicy", "spark-data")
    )


def test_members_who_fit_in_the_bucket_policy_stay_there_and_get_no_role():
    listed = {"a": sso_members(0, 30), "b": sso_members(1, 30), "empty": []}
    assert members.routes(SCOPE, listed) == members.Routes({"a": listed["a"], "b": listed["b"]}, {}, {})


def test_a_team_too_large_for_a_role_comes_first_in_the_bucket_policy():
    listed = {name: team["members"] for name, team in teams(50).items()} | {"zebra": sso_members(99, 40)}
    routes = members.routes(SCOPE, listed)
    assert ("zebra" in routes.in_bucket_policy, "zebra" in routes.with_role, routes.with_neither) == (True, False, {})
    assert len(iam.document(buckets.bucket_statements(SCOPE, "b" * 63, routes.in_bucket_policy))) <= 20_480


def test_merging_statements_allows_nothing_more():
    def permissions(statements):
        return {
            (action, resource, prefix)
            for each in statements
            for action in each["Action"]
            for resource in each["Resource"]
            for prefix in each.get("Condition", {}).get("StringLike", {}).get("s3:prefix", [None])
        }

    given = [
        statement
        for n in range(300)
        for statement in buckets.folder_statements(SCOPE, "S", f"b{n % 7}", f"p{n % 53}", write=n % 3 == 0)
    ]
    packed = packing.pack(given)
    assert len(packed) > 1
    assert permissions(each for policy in packed for each in policy) == permissions(given)


def test_databases_go_after_the_jobs_and_are_swept_after_the_bucket(plans):
    resources = plans["prod"]
    database = one(resources, ":Database", "*-spark-team-b")
    folder = "s3://<spark-data.bucket>/teams/spark-team-b/data"
    assert database.inputs["location"] == f"{folder}/tables/sparkeks_prod_spark_team_b.db"
    assert_order(resources, [database], select(resources, ":Namespace", "spark-teams-*"))
    assert_order(resources, select(resources, ":DatabaseSweep"), select(resources, ":Bucket", "spark-data"))


def test_an_own_database_is_created_before_the_roles_that_may_use_it(stacks):
    owner = {"ownDatabases": ["bronze"]}
    guest = {"databases": [{"name": "bronze"}], "buckets": [{"name": "lake"}]}
    resources = plan(changed(stacks["prod"], teams={"spark-team-a": owner, "spark-team-b": guest}))
    bronze, bucket = one(resources, ":Database", "spark-data/bronze"), "s3://<spark-data.bucket>"
    folder = f"{bucket}/teams/spark-team-a/data/databases/bronze.db"
    assert (bronze.inputs["database"], bronze.inputs["location"]) == ("bronze", folder)
    assert bronze.inputs["readable"] == {
        "spark-team-a": [f"{bucket}/teams/spark-team-a"],
        "spark-team-b": [f"{bucket}/teams/spark-team-b", folder, "s3://lake"],
    }
    assert_order(resources, [bronze], select(resources, ":RolePolicy", "spark-teams-*"))
    assert_order(resources, select(resources, ":DatabaseSweep"), [bronze])


def test_a_catalog_that_is_off_creates_and_grants_nothing(stacks):
    resources = plan(changed(stacks["dev"], catalog={"glue": False}))
    assert not [r.urn for r in resources if "Database" in r.type or "glue:" in json.dumps(r.inputs)]


def test_a_program_gets_each_teams_role(stacks):
    from sparkeks.components.platform import SparkPlatform, SparkPlatformArgs

    seen = {}

    def program():
        spark = SparkPlatform("spark", SparkPlatformArgs(stacks["prod"]))
        pulumi.Output.from_input(spark.outputs["teamRoleArns"]).apply(seen.update)
        spark.team_roles["spark-team-b"].name.apply(lambda name: seen.update(name=name))

    plan(stacks["prod"], program)
    assert seen == {
        "spark-team-a": "<spark-teams-spark-team-a.arn>",
        "spark-team-b": "<spark-teams-spark-team-b.arn>",
        "name": "<spark-teams-spark-team-b.name>",
    }
