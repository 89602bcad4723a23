"""Values and IAM of Fluent Bit: a CloudWatch group for each team, and a stream for each container."""

from collections.abc import Mapping

from sparkeks.base import names
from sparkeks.model import daemons
from sparkeks.model.aws.iam import Scope, Statement, allow
from sparkeks.model.kubernetes.common import CONFINED, NODE_CRITICAL, QUICK_ROLLOUT, Values, on_every_node, resources
from sparkeks.model.stack import Stack

SERVICE_ACCOUNT = "aws-for-fluent-bit"
# The kubelet names each file after its container, so no record needs a look-up in the API server.
_FILE_NAME = r"(?<pod>[^/_]+)_(?<namespace>[^/_]+)_(?<container>[^/_]+)-[0-9a-f]{64}\.log$"


def values(stack: Stack) -> Values:
    teams = [team.name for team in stack.teams]
    outputs = [_output(stack, team, {"Match": f"{team}/*"}) for team in teams]
    outputs.append(_output(stack, None, {"Match_Regex": f"^(?!({'|'.join(teams)})/).*"}))
    tail = {
        "Tag_Regex": _FILE_NAME,
        # On a new node a job's pod often starts first.
        "Read_from_Head": "On",
        # A query plan is one long line. CloudWatch's own limit is 1 MB.
        "Buffer_Max_Size": "256k",
    }
    return {
        **on_every_node(stack),
        "updateStrategy": QUICK_ROLLOUT,
        "priorityClassName": NODE_CRITICAL,
        "resources": resources(daemons.FLUENT_BIT),
        "containerSecurityContext": {**CONFINED, "readOnlyRootFilesystem": True},
        "input": {
            "tag": "<namespace>/<pod>/<container>",
            # An executor that fails at once is deleted within seconds, and its file with it.
            "refreshInterval": 2,
            "memBufLimit": "32MB",
            "extraInputs": _lines(tail),
        },
        "filter": {"enabled": False},
        "cloudWatchLogs": {"enabled": False},
        "additionalOutputs": "\n".join(outputs),
    }


def statements(scope: Scope) -> list[Statement]:
    """Let Fluent Bit write logs but not create groups. One that it made after destroy would block `pulumi up`."""
    streams = [scope.arn("logs", f"log-group:{names.log_group(scope.cluster_name, team)}:*") for team in (None, "*")]
    return [allow("WriteLogs", ["logs:CreateLogStream", "logs:PutLogEvents"], streams)]


def _output(stack: Stack, team: str | None, match: Mapping[str, str]) -> str:
    settings = {
        "Name": "cloudwatch_logs",
        **match,
        "region": stack.region,
        "log_group_name": names.log_group(stack.cluster_name, team),
        "log_stream_prefix": names.LOG_STREAM_PREFIX,
        "log_key": "log",
        # The default of one retry would drop what is read before the node's Pod Identity agent answers.
        "Retry_Limit": "10",
    }
    return "[OUTPUT]\n" + _lines(settings, indent="    ")


def _lines(settings: Mapping[str, str], indent: str = "") -> str:
    return "\n".join(f"{indent}{key} {value}" for key, value in settings.items())
