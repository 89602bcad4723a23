import json

import pytest
from pyiceberg.catalog import load_catalog

from sparkeks.base import names
from sparkeks.model.aws import iam
from sparkeks.model.project import load_stack
from sparkeks.sandbox import tools
from sparkeks.sandbox.instance import AWS_URL
from tests.e2e.permissions import evaluator
from tests.e2e.permissions.judge import recorded_calls, sort_calls, verify
from tests.e2e.permissions.members import create_member, member_arn
from tests.e2e.sandboxes import asked_for, deployment, require_sandbox, runtimes_for
from tests.e2e.steps import TEAM
from tests.e2e.team import servers

OTHER, LAKE = "spark-team-b", member_arn("lake")
NOT_GRANTED = "gold"
STACK = f"""
config:
  aws:region: us-west-2
  sparkeks:catalog: {{glue: true}}
  sparkeks:teams:
    {TEAM}:
      quota: {{cpu: 64, memory: 256Gi, gpus: 1}}
      members: ["{member_arn("ana")}"]
      secrets: [{TEAM}/*]
      ownDatabases: [bronze]
      assumeRoles: ["{LAKE}"]
    {OTHER}:
      quota: {{cpu: 64, memory: 256Gi}}
      secrets: [{OTHER}/*]
  sparkeks:storage: {{deleteOnDestroy: true}}
"""


@pytest.fixture(scope="package")
def deployed(request):
    """Deploy two teams, with the runtimes and servers that the selected tests ask for."""
    require_sandbox()
    evaluator.install()
    tools.install([tool for tool in servers.ALL if tool.name in asked_for(request, "installs")], print)
    runtimes = runtimes_for(request)
    with deployment("team", "dev", reuse=True, runtimes=runtimes) as made:
        (made.project / "stacks/Pulumi.dev.yaml").write_text(f"{STACK}  sparkeks:runtimes: {json.dumps(runtimes)}\n")
        made.stack = load_stack(made.project, made.name)
        if "eks sparkeks-dev" not in made.before:
            made.up()
            made.aws.client("secretsmanager").create_secret(Name=f"{OTHER}/shop-db", SecretString="theirs")
            trust = {"Effect": "Allow", "Principal": {"AWS": made.outputs["teamRoleArns"][TEAM]}}
            document = iam.document([trust | {"Action": ["sts:AssumeRole", "sts:TagSession"]}])
            made.aws.client("iam").create_role(RoleName="lake", AssumeRolePolicyDocument=document)
        made.calls_judged = 0
        yield made


@pytest.fixture
def dev(deployed):
    """After the test, each new AWS call of the team must be allowed, and must be denied for the other team."""
    yield deployed
    deployed.kubectl("delete", "sparkapplications", "--all", "-n", TEAM)
    new = recorded_calls()[deployed.calls_judged :]
    deployed.calls_judged += len(new)
    verify(deployed, sort_calls(deployed, TEAM, OTHER, new, (NOT_GRANTED,)))


@pytest.fixture
def calls(dev):
    """Return a function that gives the team's calls so far. With it a test shows that the evaluator gets its calls."""
    return lambda: sort_calls(dev, TEAM, OTHER, recorded_calls(), (NOT_GRANTED,))


@pytest.fixture
def ana(dev):
    return create_member(dev, TEAM, member_arn("ana"))


@pytest.fixture
def index(deployed, monkeypatch):
    """The company's own, as pip is told of it."""
    with servers.web(servers.INDEX) as address:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://ana:hunter2@{address}")
        yield


@pytest.fixture
def glue(dev):
    """The team's tables, as a reader without Spark or any of our code sees them."""
    client = dev.aws.client("glue")

    class Tables:
        database = names.database(dev.stack.cluster_name, TEAM)
        catalog = load_catalog(type="glue", **{"client.region": dev.stack.region, "s3.endpoint": AWS_URL})

        def names(self):
            pages = client.get_paginator("get_tables").paginate(DatabaseName=self.database)
            return sorted(pages.search("TableList[].Name"))

        def table(self, name):
            return self.catalog.load_table((self.database, name))

        def rows(self, name):
            return self.table(name).scan().to_arrow().to_pylist() if name in self.names() else []

    tables = Tables()
    for name in tables.names():
        client.delete_table(DatabaseName=tables.database, Name=name)
    bucket = dev.aws.resource("s3").Bucket(dev.outputs["bucketName"])
    bucket.objects.filter(Prefix=f"{names.tables_prefix(TEAM)}/").delete()
    return tables
