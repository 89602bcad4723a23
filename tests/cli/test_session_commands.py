"""Starting, finding and stopping a session."""

import base64

from sparkeks.in_driver import session_server
from tests.fake_cluster import TEAM

START = ("session", "start", "--name", "desk")


def secrets(cluster):
    return [each for key, each in cluster.objects.items() if key[0] == "secrets"]


def test_a_session_is_started_once_listed_and_stopped(run, cluster, bucket):
    cluster.add("serviceaccounts", "spark")
    cluster.app("etl")
    started = run(*START, "--detach")
    assert started.stdout == "desk\n", started.output + str(started.exception)
    (secret,) = secrets(cluster)
    app = cluster.objects["sparkapplications", TEAM, "desk"]
    assert [each["uid"] for each in secret["metadata"]["ownerReferences"]] == [app["metadata"]["uid"]]
    token = base64.b64decode(secret["data"]["token"]).decode()
    assert len(token) == 64 and token not in str(app) + started.output

    app["status"] = {"applicationState": {"state": "RUNNING"}, "submissionID": "desk-submission"}
    cluster.pod("desk-driver", log=session_server.READY, job="desk")
    again = run(*START, "--memory", "8g")
    assert (again.stdout, "keeps the size" in again.stderr, secrets(cluster)) == ("desk\n", True, [secret])
    cluster.logs["desk-driver"] = []
    assert (run(*START).stdout, run(*START).stderr) == ("desk\n", "")
    assert [line.split()[0] for line in run("session", "list").stdout.splitlines()] == ["NAME", "desk"]
    assert "desk is stopped" in run("session", "stop", "desk").stderr
    assert "no sessions" in run("session", "list").stderr


def test_a_refused_session_leaves_no_token(run, cluster, bucket):
    cluster.before = lambda method, kind, name: (403, "denied") if method == "TRY" else None
    cluster.add("serviceaccounts", "spark")
    assert ("denied" in str(run(*START).exception), secrets(cluster)) == (True, [])


def test_a_job_is_never_taken_for_a_session(run, cluster):
    cluster.app("desk", "COMPLETED")
    for command in (START, ("session", "stop", "desk")):
        assert "desk is a job, not a session" in str(run(*command).exception)
    assert ("sparkapplications", TEAM, "desk") in cluster.objects


def test_a_mistake_in_a_query_starts_no_session(run, cluster):
    assert "write ${day}" in str(run("sql", "SELECT '${var:day}'", "--var", "day=1").exception)
    assert secrets(cluster) == []
