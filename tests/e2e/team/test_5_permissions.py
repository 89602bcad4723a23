"""Judges every AWS call that the tests before this one caused."""

import pytest

from tests.e2e.permissions.judge import judge
from tests.e2e.steps import TEAM
from tests.e2e.team.conftest import NOT_GRANTED, OTHER

pytestmark = pytest.mark.e2e_full


def test_each_call_is_allowed_and_would_be_denied_for_the_other_team(dev, ana):
    ana.sparkeks("submit", dev.project / "examples/code/pi.py", "--executors", 1)
    for command in (["jobs"], ["logs", "pi"], ["report", "pi"], ["doctor", "pi"], ["cancel", "pi", "--remove"]):
        ana.sparkeks(*command)
    judged = judge(dev, TEAM, OTHER, foreign_databases=(NOT_GRANTED,))
    print(judged)
    tables = {f"glue:{verb}Table" for verb in ("Create", "Get", "Update", "Delete")}
    assert judged.actions("pods") >= {"s3:PutObject", "s3:DeleteObject", "secretsmanager:GetSecretValue", *tables}
    assert judged.actions("pods") >= {"glue:GetPartitions", "glue:BatchCreatePartition", "glue:GetDatabase"}
    assert judged.actions("members") >= {"s3:PutObject", "s3:GetObject"}
    assert "s3:GetObject" in judged.actions("history")
    assert judged.denied_services >= {"s3", "glue", "secretsmanager"}
