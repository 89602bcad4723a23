"""Jobs on reserved capacity, which is limited, and may end."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sparkeks.base import names
from sparkeks.base.durations import parse_duration
from sparkeks.jobs.placement.place import Placement, placement_check
from sparkeks.model.platform import Reservation
from sparkeks.spec.constraints import KARPENTER_CAPACITY, Constraints
from sparkeks.spec.view import JobView, Role

# How long a job without a timeout is taken to run.
_A_LONG_JOB = timedelta(hours=24)


@placement_check
def in_use(job: JobView, placement: Placement) -> None:
    for placed in placement.roles:
        reservations = {offer.reservation for offer in placed.offers if offer.reservation}
        for each in reservations:
            if each.is_block and each.last_use and (job.written.scheduled or each.last_use < _latest_end(job)):
                message = (
                    f"the {placed.role}s may run in the Capacity Block {each.id}, "
                    f"whose nodes are drained on {each.last_use:%Y-%m-%d at %H:%M} UTC"
                )
                fix = "give the job a --timeout that ends before then, or have it save checkpoints"
                job.warn((placed.role,), "reservation", message, fix)
        if unknown := ", ".join(sorted(each.id for each in reservations if not each.instance_type)):
            message = f"the nodes shown ignore {unknown}, whose instance type is known only once the stack is up"
            fix = "write its `instanceType`, `zone` and `count` in the pool's file"
            job.note((placed.role,), "reservation", message, fix)


def _latest_end(job: JobView) -> datetime:
    with suppress(ValueError):
        return datetime.now(UTC) + timedelta(seconds=parse_duration(job.annotation(names.TIMEOUT)))
    return datetime.now(UTC) + _A_LONG_JOB


def none_active(job: JobView, role: Role, wishes: Constraints) -> bool:
    """Report a pod that can run only in reservations, of which none is in force."""
    now, keys = datetime.now(UTC), (names.CLASS_LABEL, names.POOL_LABEL)
    pools = [
        pool for pool in job.platform.pools if all(each.accepts(pool.labels[each.key]) for each in wishes.on(*keys))
    ]
    insists = any(not each.accepts("on-demand") and each.accepts("reserved") for each in wishes.on(KARPENTER_CAPACITY))
    held = [each for pool in pools for each in pool.reservations]
    if not held or any(each.is_active(now) for each in held):
        return False
    if not (insists or all(pool.capacity == ("reserved",) for pool in pools)):
        return False
    message = f"the {role} can run only on reserved nodes, and {'; '.join(_state(each, now) for each in held)}"
    job.error((role,), "reservation", message, "submit it while one is in force, or use a pool with other capacity")
    return True


def _state(reservation: Reservation, now: datetime) -> str:
    if reservation.count != 0 and reservation.starts and reservation.starts > now:
        return f"{reservation.id} begins on {reservation.starts:%Y-%m-%d at %H:%M} UTC"
    return f"{reservation.id} has ended"
