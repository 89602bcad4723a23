"""What users stored with a release opens whole in every later one.

`v1/` was recorded from commit a0715fa, and `v2/` from 8f106e2. Never edit a record to make a test pass.
"""

import json
import re
from functools import cache
from pathlib import Path

import pytest
import yaml
from pulumi.dynamic import ResourceProvider

from sparkeks.base.findings import UserError
from sparkeks.jobs import workflow
from sparkeks.jobs.load.flag_table import JobOptions
from sparkeks.model.platform import read_platform
from sparkeks.model.project import load_stack
from sparkeks.plan.engine import plan_program
from tests.release import surface

HERE = Path(__file__).parent
RELEASES = ("v1", "v2")
# Each stored stack, with its default Spark version.
STACKS = {
    ("v1", "dev"): "4.0",
    ("v1", "prod"): "4.0",
    ("v1", "autoscaler"): "4.0",
    ("v2", "company"): "4.1",
    ("v2", "shared"): "4.1",
}
OUTPUTS = [("v1", "dev", "platform"), ("v2", "company", "platform"), ("v2", "shared", "platform-shared")]


def recorded(release, name):
    return json.loads((HERE / release / f"{name}.json").read_text())


def kept(old, new):
    """Return `new` without the keys that `old` does not have."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: kept(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(kept, old, new))
    return new


def classes_in(data):
    return set(re.findall(r"\bsparkeks\.(?:[a-z]+\.)+[A-Z]\w+", json.dumps(data).replace("spark.sparkeks.", "")))


def reviews(file, output):
    return workflow.prepare(
        workflow.load(file, JobOptions()), read_platform(output), JobOptions(), uploads=True
    ).reviews


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    return {name: surface.stored_project(HERE / name, tmp_path_factory.mktemp(name)) for name in RELEASES}


@pytest.fixture(scope="module")
def planned(projects):
    return cache(lambda release, stack: plan_program(projects[release], stack).resources)


@pytest.mark.parametrize(("release", "stack"), STACKS)
def test_a_stack_file_opens_without_warnings_and_keeps_its_spark_version(projects, planned, release, stack):
    assert list(load_stack(projects[release], stack).warnings) == []
    version = surface.platform_output(planned(release, stack))["images"]["spark_version"]
    assert version.rpartition(".")[0] == STACKS[release, stack]


@pytest.mark.parametrize(("release", "stack"), STACKS)
def test_a_stack_keeps_its_resources_and_changes_none_that_lasts(planned, release, stack):
    resources = recorded(release, "resources")
    old = {urn: inputs for urn, inputs in resources.items() if urn.startswith(f"urn:pulumi:{stack}::")}
    new = {
        each.urn: each.inputs if each.type in surface.LASTING else kept(old[each.urn], each.inputs)
        for each in planned(release, stack)
        if each.urn in old
    }
    assert len(old) > 100
    assert new == old


@pytest.mark.parametrize("path", recorded("v2", "names")["providers"])
def test_a_dynamic_provider_in_the_state_can_be_imported(path):
    assert issubclass(surface.resolve(path), ResourceProvider)


@pytest.mark.parametrize(("release", "stack", "name"), OUTPUTS)
def test_a_platform_output_opens_whole(release, stack, name):
    old = recorded(release, name)
    assert kept(old, read_platform(json.dumps(old)).model_dump(mode="json")) == old


@pytest.mark.parametrize(("release", "stack", "name"), OUTPUTS)
def test_a_stack_file_gives_the_same_cluster_pools_and_teams(planned, release, stack, name):
    def described(output):
        """Prices, the DaemonSets' requests and the images may change with a release."""
        pools = [
            pool | {"instance_types": [each["name"] for each in pool["instance_types"]], "daemons": None, "warm": None}
            for pool in output["pools"]
        ]
        return {"region": output["region"], "cluster": output["cluster"], "teams": output["teams"], "pools": pools}

    old = described(recorded(release, name))
    assert kept(old, described(surface.platform_output(planned(release, stack)))) == old


@pytest.mark.parametrize(("release", "stack", "name"), OUTPUTS)
def test_before_pulumi_up_a_job_is_refused_with_one_message_that_says_to_run_it(release, stack, name):
    with pytest.raises(UserError) as raised:
        reviews(HERE / release / "rendered.yaml", recorded(release, name))
    assert [(each.code, "`pulumi up`" in each.fix) for each in raised.value.findings] == [("platform", True)]


def test_the_last_release_finds_what_it_reads_in_a_new_output(planned):
    old, new = recorded("v2", "platform"), surface.platform_output(planned("v2", "company"))
    assert old.keys() <= new.keys() and old["images"].keys() <= new["images"].keys()
    assert set(old["images"]["classes"]) <= set(new["images"]["classes"])
    assert [new[key] for key in ("version", "dispatcher", "run_dates")] == [old["version"], True, True]


@pytest.mark.parametrize("release", RELEASES)
def test_after_pulumi_up_a_stored_job_passes(planned, release):
    output = surface.platform_output(planned(release, "dev" if release == "v1" else "company"))
    files = sorted((HERE / release).glob("jobs/*.yaml"))
    assert files
    for file in files:
        (result,) = reviews(file, output)
        # The changelog tells users to add `USING iceberg`, and so does this warning.
        others = [each for each in result.findings if (each.severity, each.code) != ("warning", "table-format")]
        assert [each for each in others if each.severity != "note"] == []


def assert_rendered_jobs_pass_and_keep_what_they_say(release, output):
    """Completion may add settings to them, but no class that their image lacks."""
    file = HERE / release / "rendered.yaml"
    for result, old in zip(reviews(file, output), yaml.safe_load_all(file.read_text()), strict=True):
        assert result.ok, result.findings
        assert kept(old, result.manifest) == old
        assert classes_in(result.manifest) <= classes_in(recorded(release, "platform"))


def test_jobs_that_were_rendered_offline_pass_again(projects):
    output = load_stack(projects["v1"], "dev").offline_platform().model_dump(mode="json")
    assert_rendered_jobs_pass_and_keep_what_they_say("v1", output)


def test_rendered_jobs_and_schedules_pass_again_once_the_images_are_rebuilt(planned):
    text = json.dumps(surface.platform_output(planned("v2", "company")))
    rebuilt, tags = re.subn(r"(?<=-[cg]pu-)[0-9a-f]+", "0" * 16, text)
    assert tags
    assert_rendered_jobs_pass_and_keep_what_they_say("v2", json.loads(rebuilt))
