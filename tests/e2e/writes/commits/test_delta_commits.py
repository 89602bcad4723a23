"""Delta's commits are conditional puts, with the image's Delta and with a job's own."""

import pytest

from sparkeks.model.runtime import RUNTIMES


@pytest.fixture(scope="module", params=RUNTIMES)
def line(request):
    return request.param


@pytest.fixture(scope="module", params=["image", "own"])
def found(request, run_job, line):
    return run_job(line, "delta_commits", own_delta=request.param == "own")


def test_two_commits_of_one_version_both_land(found):
    assert found["raced"] == {"created": 1, "s3": 1, "s3a": 1}


@pytest.mark.parametrize("trouble", ["busy", "unanswered"])
def test_a_put_that_is_sent_again_commits_once(found, trouble):
    assert found[trouble] == {"created": 1, "appended": 1}


def test_a_commit_names_the_buckets_kms_key(found, platform):
    assert found["encryption"] == ["aws:kms", platform.teams[0].grants[0].kms_key]


def test_the_script_for_two_pods_counts_every_row(run_job, line):
    everything = {"files": {"first": 400, "second": 400}, "delta": {"first": 30, "second": 30}}
    assert run_job(line, "delta_commits", own_delta=False)["two-jobs"] == [everything, everything]
