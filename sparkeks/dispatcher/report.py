"""Describes each team's queue, and produces the dispatcher's metrics."""

from collections.abc import Iterable, Iterator, Mapping

from sparkeks.dispatcher.actions import zone_of
from sparkeks.dispatcher.admission import Claim, Decision, Wait
from sparkeks.dispatcher.claims import Attempt, Demand
from sparkeks.dispatcher.ledger import Amount, Limits, total
from sparkeks.dispatcher.objects import App, Json
from sparkeks.dispatcher.supervision import placing_for

# A ConfigMap holds 1 MiB.
_MOST_LISTED = 2000
# For how long a failed job is in the metrics, and so in an alert.
FAILED_FOR_S = 15 * 60
_UNITS = (("cpu_millicores", "CPU", 1000), ("memory_mib", "GiB of memory", 1024), ("gpus", "GPUs", 1))


def _lacking(need: Amount, have: Amount) -> tuple[str, str]:
    """Return how much is needed and how much there is of the first resource that falls short."""
    name, unit, scale = next((each for each in _UNITS if getattr(need, each[0]) > getattr(have, each[0])), _UNITS[0])
    return f"{round(getattr(need, name) / scale, 2):g} {unit}", f"{round(max(0, getattr(have, name)) / scale, 2):g}"


def why_too_large(limits: Limits, claim: Claim, wait: Wait) -> str:
    if wait.reason == "quota":
        need, have = _lacking(total(claim.pods), limits.quotas[claim.team])
        return f"the job needs {need}, more than the team's whole quota of {have}"
    return f"the job needs more than the pools' limits allow the team to use ({', '.join(wait.pools)})"


def _why_waiting(claim: Claim, wait: Wait, free: Amount, demand: Demand) -> str:
    pools = ", ".join(wait.pools)
    if wait.reason == "quota":
        return "quota: it needs {}, and the team has {} free".format(*_lacking(total(claim.pods), free))
    if wait.reason == "pool-limit":
        return f"room under the limits of {pools}"
    if wait.reason == "pool-busy":
        return f"another job to get its nodes, since {pools} is near its limit"
    if wait.behind:
        return f"{demand.gated[wait.behind][0].name}, which is ahead of it and needs the free quota"
    return f"an earlier job that needs the room in {pools}"


def _exhausted(attempt: Attempt) -> bool:
    """Say whether the attempt has tried every zone that it may use."""
    record, gang = attempt.app and attempt.app.record, attempt.driver and attempt.driver.gang
    return bool(record and gang and _zones(attempt) and record.moves >= len(gang.zones))


def _zones(attempt: Attempt) -> str:
    """Describe the zones in which this attempt has found no nodes so far."""
    app, gang = attempt.app, attempt.driver and attempt.driver.gang
    if not (app and app.record and app.record.moves and gang) or app.record.attempt != app.attempts[0]:
        return ""
    zone = zone_of(attempt)
    if app.record.moves < len(gang.zones):
        return f"it got no nodes in {', '.join(gang.zones[: app.record.moves])}, and has moved to {zone}"
    if len(gang.zones) > 1:
        return f"it got no nodes in any zone ({', '.join(gang.zones)}), and keeps trying"
    return f"it got no nodes in {zone or 'the zones that it selects'}, and keeps trying"


def queues(limits: Limits, found: Iterable[Attempt], demand: Demand, decision: Decision) -> dict[str, Json]:
    """Return the content of each team's ConfigMap. Its `jobs` has the jobs that wait for anything, by name."""
    result: dict[str, Json] = {
        team: {"quota": quota._asdict(), "used": decision.used[team]._asdict(), "waiting": 0, "jobs": {}}
        for team, quota in limits.quotas.items()
    }

    def note(attempt: Attempt, reason: str, message: str, position: int | None = None) -> None:
        if len(jobs := result[attempt.team]["jobs"]) < _MOST_LISTED:
            entry = {"position": position, "reason": reason, "message": message, "zones": _zones(attempt)}
            jobs.setdefault(attempt.name, entry | {"exhausted": _exhausted(attempt)})

    for attempt in found:
        if attempt.wanted and attempt.starting:
            note(attempt, "nodes", "nodes" + (f" in {zone}" if (zone := zone_of(attempt)) else ""))
        elif attempt.driver and attempt.queued and attempt.driver.key not in demand.gated:
            note(attempt, "capacity", "EC2 capacity")
    for claim, wait in decision.waiting:
        attempt, pod = demand.gated[claim.key]
        message = _why_waiting(claim, wait, limits.quotas[claim.team].plus(decision.used[claim.team], -1), demand)
        if pod.role == "driver":
            result[claim.team]["waiting"] += 1
            note(attempt, wait.reason, message, result[claim.team]["waiting"])
        else:
            note(attempt, "executors", f"room for another executor ({message})")
    return result


def metrics(by_team: Mapping[str, Json], found: Iterable[Attempt], apps: Iterable[App], now: float) -> str:
    """Return the metrics in Prometheus' text format. Kubernetes' names need no escaping."""

    def samples() -> Iterator[tuple[str, dict[str, str], float]]:
        yield "dispatcher_last_round_timestamp_seconds", {}, now
        for team, queue in by_team.items():
            yield "queue_waiting_jobs", {"namespace": team}, queue["waiting"]
            for resource, limit in queue["quota"].items():
                yield "queue_quota", {"namespace": team, "resource": resource}, limit
                yield "queue_used", {"namespace": team, "resource": resource}, queue["used"][resource]
        for attempt in found:
            labels = {"namespace": attempt.team, "spark_app": attempt.name}
            if seconds := placing_for(attempt, now):
                yield "job_placing_seconds", labels, seconds
            if attempt.app and attempt.app.record and (attempt.queued or attempt.starting) and _zones(attempt):
                yield "job_requeues", labels, attempt.app.record.moves
        for app in apps:
            if app.state == "FAILED" and now - (app.ended_at or 0) < FAILED_FOR_S:
                yield "job_failed", {"namespace": app.namespace, "spark_app": app.name}, 1

    lines = (
        "sparkeks_{}{{{}}} {}\n".format(name, ",".join(f'{key}="{text}"' for key, text in labels.items()), value)
        for name, labels, value in samples()
    )
    return "".join(sorted(lines))
