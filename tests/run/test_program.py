"""A project whose program builds its own stack."""

import pytest

import sparkeks.client
from sparkeks import Client, InputError

PROGRAM = """
from dataclasses import replace
from pathlib import Path
import pulumi_aws as aws
from sparkeks.components.platform import SparkPlatform, SparkPlatformArgs, current_stack
region = aws.ec2.get_subnets(tags={"a": "b"}).ids[0]
SparkPlatform("s", SparkPlatformArgs(replace(current_stack(Path(__file__).parent), region=region)))
"""


def test_check_uses_the_deployed_platform_where_the_program_cannot_run_offline(project, connection, monkeypatch):
    (project / "__main__.py").write_text(PROGRAM)
    monkeypatch.chdir(project)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError) as raised:
        Client("dev").check()
    assert [finding.code for finding in raised.value.findings] == ["lookup", "no-pulumi"]
    monkeypatch.setattr(sparkeks.client, "connect", lambda target: connection)
    assert [(each.severity, each.code) for each in Client("dev").check().findings] == [("note", "lookup")]
