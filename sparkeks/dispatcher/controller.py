"""One round of the dispatcher: look at the cluster, decide, and act. Nothing but caches is kept between rounds."""

import threading
from collections.abc import Callable
from dataclasses import replace

from sparkeks.dispatcher import claims, report, supervision
from sparkeks.dispatcher.actions import Actions, stamp
from sparkeks.dispatcher.admission import decide
from sparkeks.dispatcher.api import Api, Mirror, Refused, app_path, pod_path
from sparkeks.dispatcher.claims import Attempt
from sparkeks.dispatcher.config import Config
from sparkeks.dispatcher.objects import App, Json, LivePod, Node, Record

# An unchanged queue is written this often, so that its age shows whether the dispatcher is running.
HEARTBEAT_S = 20
# How often events are read, and the operator is reminded of an ended driver.
_POLL_S = 10
_LIVE = "status.phase!=Succeeded,status.phase!=Failed"
# So that a backlog of old jobs does not hold up admissions.
_REMOVALS_EACH_ROUND = 20


class Controller:
    def __init__(self, api: Api, config: Config, before_write: Callable[[], None]) -> None:
        self._api, self._config = api, config
        self.changed = changed = threading.Event()
        teams = config.limits.quotas
        self._nodes = Mirror(api, "/api/v1/nodes", Node.of, threading.Event())
        self._pods = {team: Mirror(api, pod_path(team), LivePod.of, changed, fieldSelector=_LIVE) for team in teams}
        self._apps = {team: Mirror(api, app_path(team), App.of, changed) for team in teams}
        self.mirrors: list[Mirror[Node] | Mirror[LivePod] | Mirror[App]] = [
            self._nodes,
            *self._pods.values(),
            *self._apps.values(),
        ]
        self._act = Actions(api, config, self._pods, self._apps, before_write)
        self._published: dict[str, tuple[float, Json]] = {}
        self._polled = 0.0
        self.metrics = ""

    def round(self, now: float) -> None:
        self._act.settle()
        apps = {app.key: app for mirror in self._apps.values() for app in mirror.objects()}
        pods = (pod for mirror in self._pods.values() for pod in mirror.objects())
        found = claims.attempts(
            (replace(pod, gates=()) if pod.uid in self._act.in_doubt else pod for pod in pods), apps
        )
        demand = claims.demand(self._config, found, {node.name: node.pool for node in self._nodes.objects()}, now)
        limits = self._config.limits
        decision = decide(limits, demand.claims)

        for pod in demand.covered:
            self._act.admit(Attempt([pod]), pod, now)
        for claim in decision.admitted:
            self._act.admit(*demand.gated[claim.key], now)
        for claim, wait in decision.too_large:
            if claim.state == "waiting" and (app := demand.gated[claim.key][0].app):
                self._act.end(app, report.why_too_large(limits, claim, wait), now)
        for app in supervision.deadlocked(found, demand, decision, now):
            why = (
                "a stage needs an executor that does not fit in the team's free quota, "
                "and all of the team's running jobs are waiting for quota"
            )
            self._act.end(app, why, now, may_retry=True)
        self._supervise_attempts(found, now)
        self._supervise_jobs(list(apps.values()), now)

        by_team = report.queues(limits, found, demand, decision)
        for team, queue in by_team.items():
            when, last = self._published.get(team, (0, {}))
            due = queue != last or now - when > HEARTBEAT_S
            if due and self._act.publish(team, queue | {"updated": stamp(now)}):
                self._published[team] = now, queue
        self.metrics = report.metrics(by_team, found, apps.values(), now)

    def _supervise_attempts(self, found: list[Attempt], now: float) -> None:
        poll = now - self._polled >= _POLL_S
        if poll:
            self._polled = now
        for attempt in found:
            driver = attempt.driver
            for pod in supervision.leftovers(attempt, now):
                self._act.stop(pod)
            if attempt.app and supervision.unnoticed_end(attempt):
                if poll:
                    self._act.wake_operator(attempt.app, now)
            elif why := supervision.starved(attempt, now):
                self._act.give_up(attempt, why, now)
            elif supervision.overdue(attempt, now):
                self._act.requeue(attempt, "its pods did not all get a node in time", now)
            elif poll and self._is_refused(attempt, now):
                self._act.requeue(attempt, "the autoscaler found no capacity for its pods", now)
            elif driver and supervision.has_first_executor(attempt):
                self._act.note_executor(driver)

    def _is_refused(self, attempt: Attempt, now: float) -> bool:
        """Say whether the autoscaler found no capacity for a task group of a job that has another zone to try."""
        gang = attempt.driver and attempt.driver.gang
        if not gang or len(gang.zones) < 2 or supervision.placing_for(attempt, now) < supervision.REFUSAL_GRACE_S:
            return False
        waiting = {pod.group: pod for pod in attempt.pods if pod.role == "placeholder" and not pod.node}
        path = f"/api/v1/namespaces/{attempt.team}/events"
        try:
            replies = [
                self._api.call("GET", path, fieldSelector=f"involvedObject.uid={pod.uid}") for pod in waiting.values()
            ]
        except Refused:
            return False
        return any(supervision.lacks_capacity(reply["items"] or ()) for reply in replies)

    def _supervise_jobs(self, apps: list[App], now: float) -> None:
        for app in apps:
            if app.active and not app.record:
                self._act.record(app, Record(app.generation, now))
            elif why := supervision.timed_out(app, now):
                self._act.end(app, why, now)
        old = [app for app in apps if supervision.expired(app, self._config.keep_finished_s, now)]
        for app in old[:_REMOVALS_EACH_ROUND]:
            self._act.remove(app)
