"""Writes that overlap lose no rows."""

import pytest

from sparkeks.model.runtime import RUNTIMES


@pytest.fixture(scope="module", params=RUNTIMES)
def found(request, run_job):
    return run_job(request.param, "overlaps")


@pytest.mark.parametrize(
    "case", ["append", "partitioned", "dynamic", "named-magic", "classic", "summary", "s3", "volume"]
)
def test_both_writes_keep_their_rows_and_leave_no_hidden_folder(found, case):
    assert found[case] == {"rows": {"first": 400, "second": 400}, "left": []}


@pytest.mark.parametrize("committer", ["append", "classic"])
def test_a_write_that_fails_takes_nothing_from_another(found, committer):
    assert found[f"{committer}-beside-failure"] == {"rows": {"first": 400}, "left": []}


@pytest.mark.parametrize("scheme", ["s3a", "s3"])
def test_an_rdd_is_saved_and_a_second_one_cannot_share_its_folder(found, scheme):
    assert found[f"text-{scheme}"] == ["0", "1", "2", "3"]


@pytest.mark.parametrize("scheme", ["s3a", "s3"])
def test_a_stream_resumes_from_its_checkpoint(found, scheme):
    assert found[f"stream-{scheme}"] == {"first": 2}
