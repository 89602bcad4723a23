"""A program that follows a release's user docs keeps working.

`v2/` was recorded from commit 8f106e2, which kept all that a0715fa documented. Never edit it to make a test pass.
"""

import json
import shutil
from pathlib import Path

import pytest

import sparkeks
from sparkeks.plan.engine import plan_program
from tests.release import surface

V2 = Path(__file__).with_name("v2")


def recorded(name):
    return json.loads((V2 / f"{name}.json").read_text())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return surface.stored_project(V2, tmp_path)


def test_every_command_keeps_its_flags():
    new = surface.commands()
    old = recorded("commands")
    assert {name: {flag: new[name].get(flag) for flag in flags} for name, flags in old.items()} == old


def test_the_files_and_every_commands_json_keep_their_keys(stored):
    new = surface.keys(V2, stored)
    assert [(name, key) for name, keys in recorded("keys").items() for key in keys if key not in new[name]] == []


@pytest.mark.parametrize(("path", "old"), recorded("api").items(), ids=recorded("api"))
def test_a_documented_class_or_function_takes_the_same_arguments(path, old):
    signature = surface.signature(surface.resolve(path))
    signature.bind(**dict.fromkeys(old["required"]))
    signature.bind(**dict.fromkeys([*old["positional"], *old["keyword_only"]]))
    bound = signature.bind(*old["positional"], **{name: name for name in old["keyword_only"]})
    assert bound.arguments == {name: name for name in (*old["positional"], *old["keyword_only"])}


def test_the_client_checks_a_job_with_every_job_option(stored):
    options = dict.fromkeys(recorded("names")["job options"]) | {"executors": 3}
    result = sparkeks.Client(stack="company").check(V2 / "jobs/etl.py", **options)
    assert (result.ok, result.findings, result.usd_per_hour > 0) == (True, [], True)


def test_the_client_raises_input_error_for_a_rejected_job(stored):
    with pytest.raises(sparkeks.InputError) as raised:
        sparkeks.Client(stack="company").render(V2 / "jobs/etl.py", offline=True, executors=1000)
    assert "over-quota" in [finding.code for finding in raised.value.findings]


@pytest.mark.parametrize("name", ["InputError", "NameInUse", "NoSuchJob", "JobFailed"])
def test_a_documented_failure_is_a_user_error(name):
    assert issubclass(getattr(sparkeks, name), sparkeks.UserError)


def test_the_airflow_operator_keeps_its_templated_fields():
    fields = surface.resolve("sparkeks.airflow:SparkeksOperator.template_fields")
    assert set(recorded("names")["templated fields"]) <= set(fields)


def test_a_pulumi_program_connects_its_own_resources(stored):
    shutil.copy(V2 / "library.py", stored / "__main__.py")
    resources = plan_program(stored, "company").resources
    (tags,) = (each.inputs["tags"] for each in resources if each.name == "connected")
    assert (tags["namespace"], tags["vpc_id"], tags["bucket"]) == ("analytics", "<own.id>", tags["bucket_name"])
    assert sum(each.type == "aws:eks/cluster:Cluster" for each in resources) == 2
