"""What a client gets when it asks a running session for other settings."""

from types import SimpleNamespace

import pytest
from pyspark.errors import AnalysisException, IllegalArgumentException

from sparkeks import UserError
from sparkeks.run import sessions

MODE = "spark.sql.sources.partitionOverwriteMode"
STARTED_WITH = {
    "conf": {"spark.hadoop.folder": "${sparkeks.data}/a", "spark.sql.ansi.enabled": "false"},
    "env": {"DAY": "2026-12-01"},
}


class Remote:
    """Answers as the client of a Spark Connect 4.1 server does."""

    def __init__(self):
        self.settings, self.stopped, self.conf = {}, False, SimpleNamespace(set=self.set)

    def set(self, key, value):
        if key == "spark.sql.globalTempDatabase":
            raise AnalysisException("[CANNOT_MODIFY_STATIC_CONFIG]")
        if value == "Mars/Olympus":
            raise IllegalArgumentException("[INVALID_CONF_VALUE.TIME_ZONE]\n\nJVM stacktrace:")
        self.settings[key] = value

    def stop(self):
        self.stopped = True


@pytest.fixture
def remote(client, cluster, bucket, monkeypatch):
    made = Remote()
    monkeypatch.setattr(sessions, "require_client", lambda: None)
    monkeypatch.setattr(sessions, "wait_until_ready", lambda connection, app, listener: app)
    monkeypatch.setattr(sessions, "connect", lambda connection, app: made)
    cluster.add("serviceaccounts", "spark")
    client.start_session(name="desk", **STARTED_WITH)
    return made


def test_a_client_gets_the_settings_that_the_session_lacks(client, remote):
    client.session(name="desk", conf={MODE: "dynamic", "spark.shop.out": "${sparkeks.data}/b"})
    assert remote.settings == {MODE: "dynamic", "spark.shop.out": "s3a://bucket/teams/spark-team-a/data/b"}


def test_a_properties_file_counts_too(client, remote, tmp_path):
    (tmp_path / "etl.conf").write_text(f"{MODE} dynamic\n")
    client.session(name="desk", properties_file="etl.conf")
    assert remote.settings == {MODE: "dynamic"}


@pytest.mark.parametrize("options", [STARTED_WITH, {}, {"conf": {"spark.executor.memory": "3g"}, "executors": 9}])
def test_the_same_settings_or_another_size_change_nothing(client, remote, options):
    client.start_session(name="desk", **options)
    assert (client.session(name="desk", **options), remote.settings) == (remote, {})


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"conf": {"spark.sql.globalTempDatabase": "other"}}, "session"),
        ({"conf": {"spark.hadoop.folder": "${sparkeks.data}/b"}}, "session"),
        ({"env": {"DAY": "2026-12-02"}}, "session"),
        ({"secret": {"DAY": "shop/day"}}, "session"),
        ({"conf": {"spark.sql.session.timeZone": "Mars/Olympus"}}, "bad-value"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(client, remote, options, code):
    with pytest.raises(UserError) as raised:
        client.session(name="desk", **options)
    assert (raised.value.findings[0].code, remote.stopped) == (code, True)


def test_starting_a_running_session_with_another_setting_is_refused(client, remote):
    with pytest.raises(UserError, match=MODE):
        client.start_session(name="desk", conf={MODE: "dynamic"})
