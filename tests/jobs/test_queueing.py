import pytest

from sparkeks.base import names
from sparkeks.base.durations import parse_duration
from sparkeks.jobs.review import review
from tests.jobs.support import GPU, STAGES, codes, flagged, job_of, reviewed, spec_of, task_groups


def gated(result):
    return [role for role in ("driver", "executor") if names.GATE in str(spec_of(result)[role].get("template"))]


def test_only_executors_that_can_grow_in_number_are_gated(dev):
    assert gated(reviewed(dev)) == ["driver"]
    assert gated(reviewed(dev, "dynamicAllocation: {enabled: true}")) == ["driver", "executor"]


def test_the_zones_to_try_offer_the_jobs_instances_and_the_executors_stay_in_the_gang(deployed):
    result = reviewed(deployed, GPU, "executor: {cores: 1}")
    assert sorted(spec_of(result)["driver"]["annotations"][names.ZONES].split(",")) == ["us-west-2a", "us-west-2b"]
    assert (codes(result), list(task_groups(result))) == ([], ["driver", "executor"])


@pytest.mark.parametrize("patch", ["", GPU, STAGES, "metadata: {annotations: {sparkeks/start-timeout: 1h}}"])
def test_completing_twice_changes_nothing(deployed, patch):
    once = reviewed(deployed, patch).manifest
    assert review(job_of(once), deployed).manifest == once


def test_a_zone_given_later_replaces_the_list(deployed):
    again = review(job_of(reviewed(deployed).manifest), deployed, zone="us-west-2b")
    assert (again.ok, names.ZONES in spec_of(again)["driver"]["annotations"]) == (True, False)


def test_flags_reach_a_schedules_runs(dev):
    own = "schedule: '@daily', restartPolicy: {type: Always, onFailureRetryInterval: 60}"
    spec = spec_of(
        flagged(dev, own, "metadata: {annotations: {sparkeks/priority: low}}", priority="high", timeout="2h", retries=3)
    )
    assert [spec["driver"]["annotations"][key] for key in (names.PRIORITY, names.TIMEOUT)] == ["high", "2h"]
    policy = spec["restartPolicy"]
    assert (policy["type"], policy["onFailureRetries"], policy["onFailureRetryInterval"]) == ("OnFailure", 3, 60)


@pytest.mark.parametrize("entry", ["sparkeks/timeout: 3600", "sparkeks/timeout: 0s", "sparkeks/priority: urgent"])
@pytest.mark.parametrize("section", ["metadata", "driver"])
def test_a_value_that_the_dispatcher_would_ignore_is_an_error(dev, section, entry):
    assert codes(reviewed(dev, f"{section}: {{annotations: {{{entry}}}}}"), "error") == ["bad-value"]


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), (" 1.5H ", 5400), ("2 days", 172_800), ("1h 5 min", 3900)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "-1h", "2 months", "500ms", "1,5h", "1h30"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)
