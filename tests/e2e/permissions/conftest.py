import pytest
import yaml

from sparkeks.model.project import load_stack
from tests.e2e.permissions import evaluator
from tests.e2e.sandboxes import deployment
from tests.e2e.steps import Deployment

# The bucket, the databases and the teams' roles, which need no cluster.
PROGRAM = """
from pathlib import Path

import pulumi
from sparkeks.components.context import Cloud
from sparkeks.components.iam import Role, RoleArgs
from sparkeks.components.platform import current_stack
from sparkeks.components.storage import Storage, StorageArgs
from sparkeks.model.aws import iam, team_role

stack = current_stack(Path(__file__).parent)
cloud = Cloud.discover(stack.cluster_name)
storage = Storage("data", StorageArgs(cloud, stack))


def role(team):
    def completed(policy):
        return storage.bucket_name.apply(lambda bucket: team_role.for_bucket(policy, bucket))

    policies, trust = team_role.policies(cloud, team), iam.pod_trust(cloud.cluster_name, team.name, "spark")
    further = {key: completed(policy) for key, policy in policies.managed.items()}
    arns = {f"-{index}": arn for index, arn in enumerate(team.policies)}
    args = RoleArgs(cloud, team.name, trust, completed(policies.inline), policy_arns=arns, further_statements=further)
    return Role(team.name, args)


pulumi.export("bucketName", storage.bucket_name)
pulumi.export("memberRoleArns", storage.member_role_arns)
pulumi.export("teamRoleArns", {team.name: role(team).arn for team in stack.teams if team.secrets})
"""


class Small(Deployment):
    def up_with(self, teams: dict[str, dict], **settings) -> str:
        """Returns what Pulumi printed."""
        self.write(teams, **settings)
        return self.up().stdout

    def write(self, teams: dict[str, dict], **settings) -> None:
        settings["teams"] = {name: {"quota": {"cpu": 8, "memory": "8Gi"}, **more} for name, more in teams.items()}
        settings["cluster"] = {"systemNodes": {"count": 6}}  # room for the history servers, though none starts
        config = {"aws:region": "us-west-2", **{f"sparkeks:{key}": value for key, value in settings.items()}}
        (self.project / "stacks/Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": config}))
        self.stack = load_stack(self.project, self.name)


@pytest.fixture(scope="module")
def small(request):
    evaluator.install()
    with deployment(request.path.stem.replace("_", "-"), "dev") as made:
        (made.project / "__main__.py").write_text(PROGRAM + 'pulumi.export("kubeconfig", "")\n')
        small = Small(made.project, made.name)
        small.before = made.before
        yield small
