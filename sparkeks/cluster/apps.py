"""The jobs in a cluster: finding, listing and stopping them."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sparkeks.base import names
from sparkeks.base.findings import UserError, closest, one_of
from sparkeks.cluster.connect import Connection
from sparkeks.cluster.kube import APPS, SCHEDULES, Kube, Object, Refused
from sparkeks.spec.job import DNS_LABEL, dig

APP_LABEL = "sparkoperator.k8s.io/app-name"
SUBMISSION_LABEL = "sparkoperator.k8s.io/submission-id"
SCHEDULE_LABEL = "sparkoperator.k8s.io/scheduled-app-name"
_STOP_WAIT_S = 180


class NoSuchJob(UserError):
    pass


@dataclass(frozen=True)
class App:
    """A SparkApplication or ScheduledSparkApplication, as the cluster last showed it."""

    data: Object

    @property
    def name(self) -> str:
        return str(self.data["metadata"]["name"])

    @property
    def team(self) -> str:
        return str(self.data["metadata"]["namespace"])

    @property
    def job(self) -> str:
        """Return the job name that all runs of the job share."""
        labels = self.data["metadata"].get("labels") or {}
        return str(labels.get(names.JOB_LABEL) or labels.get(SCHEDULE_LABEL) or self.name)

    @property
    def uid(self) -> str:
        return str(self.data["metadata"]["uid"])

    @property
    def created(self) -> str:
        return str(self.data["metadata"]["creationTimestamp"])

    @property
    def scheduled(self) -> bool:
        return bool(self.data.get("kind") == "ScheduledSparkApplication")

    @property
    def is_session(self) -> bool:
        return bool(dig(self.data, "metadata", "labels", names.SESSION_LABEL))

    @property
    def kind(self) -> str:
        return SCHEDULES if self.scheduled else APPS

    @property
    def status(self) -> Object:
        return self.data.get("status") or {}

    @property
    def state(self) -> str:
        if self.scheduled:
            return "SUSPENDED" if self.data["spec"].get("suspend") else self.status.get("scheduleState", "NEW").upper()
        return self.status.get("applicationState", {}).get("state") or "NEW"

    @property
    def error(self) -> str:
        return str(self.status.get("applicationState", {}).get("errorMessage") or self.status.get("reason") or "")

    @property
    def ended(self) -> bool:
        """Return whether the state is final. The operator may still retry SUBMISSION_FAILED and FAILING."""
        return self.state in ("COMPLETED", "FAILED")

    @property
    def driver_name(self) -> str:
        return str(self.status.get("driverInfo", {}).get("podName") or f"{self.name}-driver")

    @property
    def spark_id(self) -> str | None:
        return self.status.get("sparkApplicationId")

    @property
    def priority(self) -> str:
        own = self.data["metadata"].get("annotations", {}).get(names.PRIORITY)
        return str(own or dig(self.data, "spec", "driver", "annotations", names.PRIORITY) or "normal").strip().lower()

    @property
    def moving(self) -> bool:
        """Return whether the operator is replacing the driver, because the dispatcher has requeued the job."""
        return self.state in ("SUSPENDING", "SUSPENDED", "RESUMING") and not self.data["spec"].get("suspend")

    def summary(self) -> dict[str, Any]:
        """Return the job's entry in `jobs --json`."""
        ended = self.status.get("terminationTime") if self.ended else None
        end = datetime.fromisoformat(ended) if ended else datetime.now(UTC)
        seconds = max(0, int((end - datetime.fromisoformat(self.created)).total_seconds()))
        return {
            "name": self.name,
            "job": self.job,
            "team": self.team,
            "state": self.state,
            "created": self.created,
            "duration_s": None if self.scheduled else seconds,
            "executors": 0 if self.ended else list(self.status.get("executorState", {}).values()).count("RUNNING"),
            "attempts": None if self.scheduled else self.status.get("executionAttempts", 0),
            "priority": self.priority,
            "session": self.is_session,
            "spark_id": self.spark_id,
            "schedule": self.data["spec"].get("schedule"),
            "next_run": self.status.get("nextRun"),
        }


class NameInUse(UserError):
    def __init__(self, holder: App) -> None:
        loss = "update it" if holder.scheduled else "delete it and its log" if holder.ended else "stop it"
        super().__init__(
            f"{holder.team} already has a job named {holder.name} ({holder.state.lower()})",
            f"give this job another name with --unique or --name, or add --replace to {loss}",
            code="name-in-use",
        )
        self.name = holder.name


def reload(kube: Kube, app: App) -> App | None:
    """Read the job again. Return None if it has been deleted, even if another job has taken its name."""
    data = kube.get(app.kind, app.team, app.name)
    return App(data) if data and data["metadata"]["uid"] == app.uid else None


def driver_pod(kube: Kube, app: App) -> Object | None:
    """Return the driver pod of the current attempt, and never one that an earlier job of that name left behind."""
    pod = kube.get("pods", app.team, app.driver_name)
    submission = app.status.get("submissionID")
    return pod if pod and submission and pod["metadata"].get("labels", {}).get(SUBMISSION_LABEL) == submission else None


def pods_of(kube: Kube, app: App, driver: Object | None) -> list[Object]:
    """Return the driver, its executors, and the gang's placeholders, which YuniKorn labels with Spark's id."""
    if not driver:
        return []
    spark_id = driver["metadata"]["labels"].get("spark-app-selector", "")
    pods = {driver["metadata"]["uid"]: driver}
    for labels in (f"{SUBMISSION_LABEL}={app.status['submissionID']}", f"yunikorn.apache.org/app-id={spark_id}"):
        pods |= {pod["metadata"]["uid"]: pod for pod in kube.list("pods", app.team, labels=labels)}
    return list(pods.values())


def readable_teams(connection: Connection) -> Iterator[str]:
    """Yield the teams whose jobs the user may list. A user who can read the stack may not belong to every team."""
    teams = [team.name for team in connection.teams]
    if len(teams) == 1:
        yield from teams
        return
    refusals = []
    for team in teams:
        try:
            next(connection.kube.list(SCHEDULES, team), None)
        except Refused as error:
            refusals.append(error)
        else:
            yield team
    if refusals and len(refusals) == len(teams):
        raise refusals[0]


def list_apps(connection: Connection) -> list[App]:
    """Return the jobs and schedules of all readable teams, oldest first."""
    kube = connection.kube
    found = [
        App(data) for team in readable_teams(connection) for kind in (APPS, SCHEDULES) for data in kube.list(kind, team)
    ]
    return sorted(found, key=lambda app: (app.created, app.name))


def find_app(connection: Connection, name: str) -> App:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", name):
        raise UserError(f"`{name}` is not a valid job name", "`sparkeks jobs` lists them", code="unknown-job")
    kube = connection.kube
    found = [
        App(data)
        for team in readable_teams(connection)
        if (data := kube.get(APPS, team, name) or kube.get(SCHEDULES, team, name) or _newest(kube, team, name))
    ]
    if len(found) > 1:
        fix = f"use --team with {one_of(app.team for app in found)}"
        raise UserError(f"several teams have a job named `{name}`", fix, code="unknown-team")
    if not found:
        near = closest(name, (app.name for app in list_apps(connection)))
        fix = f"did you mean {near}?" if near else "`sparkeks jobs` lists them"
        raise NoSuchJob(f"there is no job `{name}`", fix, code="unknown-job")
    return found[0]


def _newest(kube: Kube, team: str, job: str) -> Object | None:
    """Return the newest run that has the job's label. With `--unique`, each run has a name of its own."""
    runs = kube.list(APPS, team, labels=f"{names.JOB_LABEL}={job}") if DNS_LABEL.fullmatch(job) else ()
    return max(runs, key=lambda run: (App(run).created, App(run).name), default=None)


def latest_run(kube: Kube, app: App) -> App:
    """Return the job itself, or a schedule's newest run."""
    if not app.scheduled:
        return app
    runs = [App(data) for data in kube.list(APPS, app.team, labels=f"{SCHEDULE_LABEL}={app.name}")]
    if not runs:
        when = app.status.get("nextRun")
        fix = f"wait for its first run at {when}" if when else ""
        raise UserError(f"{app.name} has not run yet", fix, code="no-run")
    return max(runs, key=lambda run: run.created)


def stop(kube: Kube, app: App) -> bool:
    """Delete a job, and wait for its pods to be removed. Return whether that happened in time."""
    kube.delete(app.kind, app.data)
    # The operator copies a run's labels to its pods.
    labels = f"{SCHEDULE_LABEL if app.scheduled else APP_LABEL}={app.name}"
    deadline = time.monotonic() + _STOP_WAIT_S
    while reload(kube, app) or next(kube.list("pods", app.team, labels=labels), None):
        if time.monotonic() > deadline:
            return False
        time.sleep(1)
    return True
