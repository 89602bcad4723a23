import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from typer.testing import CliRunner

from sparkeks.base.findings import UserError
from sparkeks.cli.main import app
from sparkeks.report.costs import costs
from sparkeks.report.logs import store
from sparkeks.report.logs.locate import report_of
from tests.report.support import CATALOGUE, Log

BIG = ("big", "i-1")


def total(world, since="30d", by="job", price=1):
    return costs(world.connection, since, by, {"big": price})


def by_job(found):
    return {group.job: group.usd for group in found.groups}


def oversized(world, name, start, hours):
    """Four executors, of which one works."""
    log = world.log(name)
    for number in range(4):
        log.executor(str(number), node=BIG)
    world.store(log.stage([("0", 0, hours * 3600)] * 4), start, hours)


def test_runs_that_ended_in_the_period_are_totalled_by_job_or_team(world):
    world.run(start=24 * 40), world.run(start=25, hours=2), world.run(start=9), world.run("ml", 5, 4, team="b")
    found = total(world, "1d")
    assert (found.usd, found.runs, found.notes) == (7, 3, [])
    assert [(g.team, g.job, g.runs, g.usd) for g in found.groups] == [("b", "ml", 1, 4), ("a", "etl", 2, 3)]
    teams = total(world, "6h", "team").groups
    assert [(g.team, g.job, g.runs, g.usd) for g in teams] == [("b", None, 1, 4), ("a", None, 0, 0)]


def test_a_run_alone_costs_what_its_report_says(world):
    node, other = ("r6gd.4xlarge", "i-2"), ("m6g.large", "i-3")
    log = world.log(node=other).executor("1", 60, node=node).remove("1", 600).executor("2", 1860, node=node)
    world.store(log, 5, 1)
    expected = CATALOGUE.types[other[0]].usd_per_hour + CATALOGUE.types[node[0]].usd_per_hour * 59 / 60
    assert costs(world.connection).usd == pytest.approx(expected, abs=1e-5)
    assert report_of(world.connection, "etl").usd == pytest.approx(expected, abs=1e-5)


def test_runs_are_grouped_by_label_then_schedule_then_name(world):
    world.run("etl-x", 20, job="etl"), world.run("etl-y", 18, job="etl"), world.run("etl", 16)
    world.run("daily-1", 14, schedule="daily"), world.run("hourly-1", 12, schedule="hourly", job="etl")
    world.store(Log("by hand", "spark-1", BIG), 10, 1)
    world.store(Log("tokens", "spark-2", BIG, world.log("*********(redacted)").events[2]["Spark Properties"]), 8, 1)
    assert by_job(total(world)) == {"etl": 4, "daily": 1, "by hand": 1, "tokens": 1}


def test_a_shared_node_is_paid_once_and_split_by_cores(world):
    world.run("small", start=10, hours=2, cores=1), world.run("large", start=9, hours=2, cores=3, team="b")
    found = total(world)
    assert (found.usd, by_job(found)) == (3, {"small": 1.25, "large": 1.75})


def test_a_run_from_before_the_period_and_a_running_one_keep_their_shares(world):
    world.run("long", start=30, hours=28), world.run("before", start=30, hours=2)
    world.app("live", 5, world.run("live", start=4, hours=0.1, killed=True), "RUNNING")
    assert by_job(total(world, "1d")) == {"long": 26}


def test_every_attempt_counts_and_a_retried_one_is_waste(world):
    world.run(start=9, run="1", killed=True), world.run(start=7, run="1"), world.run(start=5, run="2")
    world.run("applied", 20), world.run("applied", 18, hours=2)
    world.app("applied", 18.5, world.run("applied", 15), attempts=2)
    found = total(world)
    assert [(g.job, g.runs, g.attempts, g.usd, g.wasted_usd) for g in found.groups] == [
        ("applied", 2, 3, 4, 2),
        ("etl", 2, 3, 3, 1),
    ]
    assert [(waste.job, waste.retries, waste.flags) for waste in found.wasteful] == [
        ("applied", 1, None),
        ("etl", 1, None),
    ]


@pytest.mark.parametrize(
    ("state", "phase", "running"),
    [
        ("RUNNING", None, True),
        (None, "Running", True),
        (None, "Failed", False),
        ("FAILED", "Running", False),
        (None, None, False),
    ],
)
def test_a_log_without_its_end_counts_once_its_driver_is_gone(world, state, phase, running):
    spark_id = world.run(killed=True)
    if state:
        world.app("etl", 6, spark_id, state)
    if phase:
        world.driver(spark_id, phase)
    found = total(world)
    assert (found.usd, found.running) == ((0, 1) if running else (1, 0))
    assert ("still running" if running else "without closing") in found.notes[0]
    world.kube.objects.clear()
    assert total(world).usd == 1


def test_the_most_wasteful_jobs_come_first_with_the_size_to_use(world):
    oversized(world, "slight", 20, 1), oversized(world, "heavy", 15, 4), oversized(world, "mended", 10, 1)
    world.store(world.log("mended").executor(node=BIG).stage([("1", 0, 3600)] * 4), 5, 1)
    assert [(waste.job, waste.wasted_usd, waste.flags) for waste in total(world).wasteful] == [
        ("heavy", 3, "--executors 1 --cores 4 --memory 8g"),
        ("slight", 0.75, "--executors 1 --cores 4 --memory 8g"),
    ]


def test_runs_without_a_price_are_counted_and_never_free(world):
    world.run("own-image", 9, node=None)
    assert (total(world).usd, total(world).runs) == (None, 1)
    world.run("new-type", 7, node=("z9.large", "i-9"))
    world.store(world.log("partly").executor(), 5, 1)
    found = total(world)
    assert (found.unpriced_runs, by_job(found)) == (3, {"own-image": None, "new-type": None, "partly": 1})
    assert found.notes[0].startswith("2 runs cannot be priced") and "z9.large; give one with --price" in found.notes[1]


def test_logs_that_cannot_be_read_are_listed_and_the_rest_is_totalled(world):
    world.put("spark-junk", b"\x28\xb5\x2f\xfd no frame")
    world.put("eventlog_v2_spark-dead/appstatus_spark-dead.inprogress", b"")
    world.put("eventlog_v2_spark-new/appstatus_spark-new.inprogress", b"")
    world.driver("spark-new", "Running")
    assert total(world).usd is None and [group.usd for group in total(world, by="team").groups] == [None, 0]
    world.run(start=9)
    locked = world.run(start=7)
    world.put(f"eventlog_v2_{world.run(start=5)}/events_3_more", b"torn\nlines\n", 4)
    world.refuse("GetObject", locked)
    found = total(world)
    names = {log.event_log.rpartition("/")[2] for log in found.unreadable}
    assert (found.usd, names) == (2, {"spark-junk", "eventlog_v2_spark-dead", f"eventlog_v2_{locked}"})
    assert "1 event log could be read only in part" in found.notes[0] and "leaves out 3 event logs" in found.notes[1]
    world.refuse(None)
    assert total(world).usd == 3


def test_expired_credentials_are_an_error_and_no_low_total(world):
    world.run()
    world.refuse("GetObject", code="ExpiredToken")
    with pytest.raises(UserError, match="ExpiredToken"):
        total(world)


@pytest.mark.parametrize("refuser", ["cluster", "bucket"])
def test_a_member_sees_their_own_team_and_nothing_of_the_others(world, refuser):
    world.run(team="a"), world.run("ml", 9, team="b")
    world.kube.closed.add("a") if refuser == "cluster" else world.refuse("ListObjectsV2", "teams/a/")
    found = total(world, by="team")
    assert (found.teams, [group.team for group in found.groups], found.usd, found.notes) == (["b"], ["b"], 1, [])


def test_a_member_whom_the_bucket_refuses_uses_the_teams_role(world):
    a, b = world.connection.platform.teams
    b = b.model_copy(update={"member_role": "arn:aws:iam::123456789012:role/b"})
    world.connection.platform = world.connection.platform.model_copy(update={"teams": (a, b)})
    world.run(team="b")
    world.refuse("ListObjectsV2")
    refuse = world.intercept
    world.intercept = lambda *call: None if "AssumeRole" in dict(world.calls) else refuse(*call)
    found = total(world)
    assert (found.teams, found.usd, dict(world.calls)["AssumeRole"]["RoleArn"]) == (["b"], 1, b.member_role)


def test_someone_in_no_team_gets_an_error(world):
    world.refuse("ListObjectsV2")
    with pytest.raises(UserError, match="AccessDenied"):
        total(world)


def test_no_log_is_read_twice_whatever_the_price(world):
    world.run(start=9), world.run(start=7, killed=True), world.put("spark-junk", b"text")
    old = world.run(start=24 * 40)
    assert total(world).usd == 2
    first = world.downloads()
    assert len(first) == len(set(first)) == 5 and not any(old in key for key in first)
    assert (total(world, price=3).usd, world.downloads()) == (6, [])


def test_a_changed_log_is_read_again_even_with_its_size_and_date(world):
    for hours in (1, 2):
        log = Log(node=BIG).end(hours * 3600).moved_to(world.now - 5 * 3600)
        world.put("spark-1", b"".join(log.lines()))
        assert total(world).usd == hours


def test_another_format_is_read_again(world, monkeypatch):
    world.run()
    total(world), world.downloads()
    monkeypatch.setattr(store, "FORMAT", store.FORMAT + 1)
    assert total(world).usd == 1 and world.downloads()


@pytest.mark.parametrize("damage", [lambda _: b"", lambda kept: kept[:-9], lambda kept: kept.replace(b"big", b"bug")])
def test_a_damaged_cache_is_harmless(world, cache, damage):
    world.run()
    before = total(world).groups
    (entry,) = (path for path in cache.rglob("*") if path.is_file())
    entry.write_bytes(damage(entry.read_bytes()))
    assert total(world).groups == before


def test_a_cache_that_cannot_be_written_is_harmless(world, cache):
    world.run()
    cache.write_text("a file")
    assert total(world).usd == 1


def test_the_cache_forgets_expired_logs(world, cache):
    world.put("spark-1", b"".join(Log(node=BIG).end(60).lines()))
    total(world)
    assert any(path.is_file() for path in cache.rglob("*"))
    world.s3.delete_object(Bucket="bucket", Key="teams/a/event-logs/spark-1")
    total(world)
    assert not any(path.is_file() for path in cache.rglob("*"))


def test_threads_share_a_connection_and_the_cache(world):
    for start in range(2, 8):
        world.run(start=start)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: replace(total(world), since="", until=""), range(4)))
    world.downloads()
    assert found == [found[0]] * 4 and (total(world).usd, world.downloads()) == (6, [])


def test_a_member_learns_from_a_log_how_long_logs_are_kept(world):
    world.run(start=5, hours=1)
    written = datetime.fromtimestamp(world.now - 4 * 3600, UTC)
    expiry = (written + timedelta(days=15, seconds=-1)).replace(hour=0, minute=0, second=0)
    header = {"Expiration": f'expiry-date="{format_datetime(expiry, usegmt=True)}", rule-id="a%2Feventlog_v2_"'}
    world.intercept = lambda operation, _: header if operation == "HeadObject" else None
    assert (total(world, "14d").kept_days, total(world, "14d").notes) == (14, [])
    assert "kept for 14 days (storage.eventLogDays)" in total(world, "15d").notes[0]
    assert "GetBucketLifecycleConfiguration" not in dict(world.calls)


def test_otherwise_the_buckets_rules_say_so_or_the_default_is_named(world):
    assert total(world).notes == [] and "90 days by default" in total(world, "999999999d").notes[0]
    rules = [
        {"Status": "Enabled", "Filter": {"Prefix": prefix}, "Expiration": {"Days": days}}
        for prefix, days in (("teams/a/event-logs/eventlog_v2_", 7), ("teams/a/data/", 1))
    ]
    world.s3.put_bucket_lifecycle_configuration(Bucket="bucket", LifecycleConfiguration={"Rules": rules})
    assert "kept for 7 days" in total(world).notes[0]


@pytest.mark.parametrize(("arguments", "message"), [({"since": "30"}, "not a duration"), ({"by": "day"}, "`day`")])
def test_bad_arguments_are_refused_before_any_call(world, arguments, message):
    with pytest.raises(UserError, match=message):
        costs(world.connection, **arguments)
    assert world.calls == []


@pytest.fixture
def invoke(world, monkeypatch):
    monkeypatch.setattr("sparkeks.client.connect", lambda *_: world.connection)
    return lambda *args: CliRunner().invoke(app, ["costs", *args], catch_exceptions=False)


def test_the_command_prints_totals_advice_and_gaps(world, invoke):
    oversized(world, "heavy\x1b", 15, 4), world.run("own-image", node=None)
    result = invoke("--price", "big=1", "--price", "typo=1")
    assert (result.exit_code, result.stderr) == (0, "warning: --price lists typo, but no node was of that type\n")
    for text in ("at least $4.00", "$3.00 of $4.00", "use --executors 1 --cores", "own-image (1 run not priced"):
        assert text in result.stdout
    assert "\x1b" not in result.stdout


def test_the_command_prints_json_also_when_it_fails(world, invoke):
    world.run()
    printed = json.loads(invoke("--json", "--by", "team", "--since", "12h", "--price", "big=2").stdout)
    assert (printed["usd"], printed["by"], [group["team"] for group in printed["groups"]]) == (2, "team", ["a", "b"])
    world.refuse("ListObjectsV2")
    result = invoke("--json")
    assert (result.exit_code, json.loads(result.stdout)["findings"][0]["code"]) == (1, "aws")


@pytest.mark.parametrize("args", [("--since", "30"), ("--by", "day"), ("--price", "big")])
def test_wrong_usage_exits_with_2(invoke, args):
    assert invoke(*args).exit_code == 2
