"""Reads a pod's log from its node, or from CloudWatch once the node no longer has it."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from datetime import datetime

from sparkeks.base import names
from sparkeks.base.findings import UserError, one_of
from sparkeks.cluster.apps import App, NoSuchJob, find_app, latest_run
from sparkeks.cluster.connect import Connection
from sparkeks.cluster.kube import Kube, Object, Quiet, Refused, Unreachable

RETRY_S = 1.0
# A line's stamp has nanoseconds, but a log can only be reopened at a whole second.
_SECOND = len("2026-01-01T00:00:00")


def has_started(pod: Object) -> bool:
    statuses = pod.get("status", {}).get("containerStatuses") or ()
    return any(status.get("containerID") for status in statuses)


def has_ended(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def _log_is_complete(pod: Object) -> bool:
    """Return whether Spark's container has exited. A sidecar can keep the pod running after that."""
    statuses = pod.get("status", {}).get("containerStatuses") or ()
    sparks = (each for each in statuses if each.get("name", "").startswith("spark-kubernetes-"))
    return has_ended(pod) or any("terminated" in each.get("state", {}) for each in sparks)


def _lines(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Regroup chunks into whole lines, so that a line cut by a dropped connection is not shown twice."""
    pending: list[bytes] = []
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        if whole:
            yield [b"".join([*pending, whole[0]]), *whole[1:]]
            pending = []
        pending.append(rest)
    if any(pending):
        yield [b"".join(pending)]


class _Position:
    """The timestamps shown so far. It keeps two seconds of them, because stdout and stderr interleave out of order."""

    def __init__(self) -> None:
        self.shown: dict[bytes, Counter[bytes]] = {}

    def resume(self) -> tuple[dict[str, str], Counter[bytes]]:
        """Return the parameters that reopen the log, and the timestamps of the lines that will then be repeated."""
        since = {"sinceTime": min(self.shown).decode() + "Z"} if self.shown else {}
        return since, sum(self.shown.values(), Counter())

    def advance(self, stamp: bytes) -> None:
        self.shown.setdefault(stamp[:_SECOND], Counter())[stamp] += 1
        if len(self.shown) > 2:
            del self.shown[min(self.shown)]


def follow_log(kube: Kube, pod: Object, tail: int | None = None) -> Iterator[bytes]:
    """Yield each line once, until Spark's container ends or the pod is deleted. Reconnect if the connection drops."""
    meta, position, failures = pod["metadata"], _Position(), 0
    while True:
        since, repeats = position.resume()
        params = since or ({} if tail is None else {"tailLines": str(tail)})
        try:
            # Asked first: a log that ends after its container was seen to have ended is complete.
            now = kube.get("pods", meta["namespace"], meta["name"])
            if not now or now["metadata"]["uid"] != meta["uid"]:
                return
            failures += _log_is_complete(now)
            for lines in _lines(kube.log(now, follow="true", timestamps="true", **params)):
                fresh = []
                for line in lines:
                    stamp, _, text = line.partition(b" ")
                    if not (stamp[:4].isdigit() and stamp[10:11] == b"T"):
                        fresh.append(line + b"\n")  # the kubelet's own word, such as that the file has gone
                    elif repeats[stamp]:
                        repeats[stamp] -= 1
                    else:
                        position.advance(stamp)
                        fresh.append(text + b"\n")
                        failures = min(failures, 1)
                yield b"".join(fresh)
            if _log_is_complete(now):
                return
        except Quiet:
            pass
        except (Unreachable, Refused):
            # The node of a pod that has ended may be gone for good.
            if failures >= 5:
                raise
        time.sleep(RETRY_S)


def archived_log(connection: Connection, team: str, pod: str, since: str | None) -> Iterator[bytes]:
    """Yield a pod's log from CloudWatch. Runs of one name share a stream, so `since` excludes earlier runs."""
    gone = f"the log of {pod} was deleted with its pod or node"
    if not connection.platform.pod_logs:
        raise UserError(gone, "to keep logs, set `sparkeks:logs: {enabled: true}` in the stack file", code="log-gone")
    group = names.log_group(connection.platform.own_name, team)
    with connection.aws("logs", f"read the log group {group}") as logs:
        pages = logs.get_paginator("describe_log_streams").paginate(
            logGroupName=group, logStreamNamePrefix=f"{names.LOG_STREAM_PREFIX}{team}/{pod}/"
        )
        streams = sorted(pages.search("logStreams[].logStreamName"), key=lambda name: "/spark-kubernetes-" not in name)
        if not streams:
            fix = "log lines take a moment to arrive, and expire after the stack's logs.retentionDays"
            raise UserError(f"{gone}, and the log group {group} has no copy", fix, code="log-gone")
        request = {"logGroupName": group, "logStreamName": streams[0], "startFromHead": True}
        if since:
            request["startTime"] = int(datetime.fromisoformat(since).timestamp() * 1000)
        while True:
            page = logs.get_log_events(**request)
            yield b"".join(event["message"].removesuffix("\n").encode() + b"\n" for event in page["events"])
            # An empty page is not the end; the same token twice is.
            if page["nextForwardToken"] == request.get("nextToken"):
                return
            request["nextToken"] = page["nextForwardToken"]


def _last(chunks: Iterable[bytes], count: int | None) -> Iterable[bytes]:
    return chunks if count is None else deque((line + b"\n" for lines in _lines(chunks) for line in lines), count)


def read_log(connection: Connection, app: App, name: str, tail: int | None = None) -> Iterator[bytes]:
    """Yield the log that one of a job's pods has written so far."""
    pod = connection.kube.get("pods", app.team, name)
    if (pod and not has_started(pod)) or (not pod and not app.status.get("executionAttempts")):
        fix = f"`sparkeks doctor {app.name}{connection.target.flags()}` says why"
        raise UserError(f"{name} has not started, so it has no log", fix, code="no-log")
    if pod:
        chunks = connection.kube.log(pod, **({} if tail is None else {"tailLines": str(tail)}))
        try:
            first = next(chunks, b"")
        except (Unreachable, Refused) as error:
            # A pod's record outlives its node for a while.
            if not has_ended(pod) or getattr(error, "status", None) in (401, 403):
                raise
        else:
            yield first
            yield from chunks
            return
    since = app.status.get("lastSubmissionAttemptTime") or app.created
    yield from _last(archived_log(connection, app.team, name, since), tail)


def executor_name(app: App, executor: str) -> str:
    """Return the name of an executor's pod, given the executor's ID or the pod's name."""
    if not executor.isdigit():
        return executor
    known: dict[str, str] = {name.rpartition("-")[2]: name for name in app.status.get("executorState") or ()}
    if executor not in known:
        ids = sorted(known, key=lambda number: (len(number), number))[:20]
        fix = f"use {one_of(ids)}" if ids else "the job has not had any executors"
        raise UserError(f"{app.name} has no executor {executor}", fix, code="unknown-executor")
    return known[executor]


def job_log(connection: Connection, name: str, executor: str | None, tail: int | None) -> Iterable[bytes]:
    """Return the log that a job's driver or executor has written so far, even if the job has been deleted."""
    try:
        app = latest_run(connection.kube, find_app(connection, name))
    except NoSuchJob as missing:
        if not connection.platform.pod_logs:
            raise
        if executor and executor.isdigit():
            fix = "pass the pod's name to --executor; you can find it in the driver's log or in CloudWatch"
            raise UserError(f"{name} has been deleted, so its executors cannot be looked up by ID", fix) from missing
        return _last(_log_of_deleted(connection, executor or f"{name}-driver", missing), tail)
    return read_log(connection, app, executor_name(app, executor) if executor else app.driver_name, tail)


def _log_of_deleted(connection: Connection, pod: str, missing: NoSuchJob) -> Iterator[bytes]:
    try:
        yield from archived_log(connection, connection.team.name, pod, None)
    except UserError as error:
        raise (missing if error.findings[0].code == "log-gone" else error) from None
