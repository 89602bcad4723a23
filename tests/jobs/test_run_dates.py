"""A scheduled run starts only with its date."""

import subprocess
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from sparkeks.base import names, time_zones
from sparkeks.jobs.review import review
from tests.jobs.support import codes, job_of, reviewed, spec_of

DATED = {"arguments": ["daily/${sparkeks.date}"]}


@pytest.mark.parametrize(
    ("schedule", "zone"),
    [
        ("schedule: '@daily', timeZone: US/Pacific", "America/Los_Angeles"),
        ("schedule: 'CRON_TZ=Asia/Calcutta @daily'", "Asia/Kolkata"),
        ("schedule: '@daily', timeZone: ''", "UTC"),
    ],
)
def test_the_dispatcher_gets_the_current_name_of_the_zone(dev, schedule, zone):
    result = reviewed(dev, DATED, schedule)
    assert (codes(result), spec_of(result)["driver"]["annotations"][names.TIME_ZONE]) == ([], zone)


def test_every_accepted_zone_has_a_current_name_with_the_same_clock():
    moments = [datetime(2026, month, 15, tzinfo=UTC) for month in (1, 7)]
    for name in time_zones.known_names() - {"UTC"}:
        current = time_zones.aliases().get(name, name)
        assert "/" in current and current not in time_zones.aliases()
        for moment in moments:
            assert moment.astimezone(ZoneInfo(name)).utcoffset() == moment.astimezone(ZoneInfo(current)).utcoffset()


@pytest.mark.parametrize(("date", "status"), [("2026-12-01", 0), ("", 1)])
def test_the_driver_starts_only_if_its_date_is_there(dev, date, status):
    driver = spec_of(reviewed(dev, DATED, "schedule: '@daily'"))["driver"]
    (guard,) = driver["template"]["spec"]["initContainers"]
    assert guard["env"] == driver["env"]
    done = subprocess.run(guard["command"], env={guard["env"][0]["name"]: date}, capture_output=True, text=True)
    assert (done.returncode, "its date" in done.stdout) == (status, bool(status))


def test_the_guard_leaves_the_pod_size_alone_and_is_added_once(dev):
    result, plain = reviewed(dev, DATED, "schedule: '@daily'"), reviewed(dev, "schedule: '@daily'")
    assert (result.findings, result.driver) == ([], plain.driver)
    assert "initContainers" not in spec_of(plain)["driver"]["template"]["spec"]
    assert review(job_of(result.manifest), dev).manifest == result.manifest
