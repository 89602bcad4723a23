"""Gives each run of a schedule its date and time, and keeps a run that lacks them from starting.

The dispatcher annotates the driver before it starts, and Kubernetes expands a variable in the driver's arguments.
"""

import re

from sparkeks.base import names, time_zones
from sparkeks.spec import pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import image_of
from sparkeks.spec.job import Keys, Tree, branch

GUARD = "run-date"
# Less than any Spark container asks for, so the pod is no larger for it.
_REQUESTS = {"cpu": "10m", "memory": "16Mi"}
_MISSING = "this run was not started, because the dispatcher did not give it its date"


def variable_for(name: str) -> Tree:
    source = {"fieldRef": {"fieldPath": f"metadata.annotations['{names.RUN_MOMENTS[name]}']"}}
    return {"name": f"SPARKEKS_RUN_{name.upper()}", "valueFrom": source}


def reference(draft: Draft, keys: Keys, name: str) -> str:
    """Return the text that takes the place of the placeholder `date` or `time`."""
    if keys[0] != "arguments":
        message = f"in a schedule, ${{sparkeks.{name}}} has a value only in `arguments`"
        draft.error(keys, "placeholder", message, "pass it to the job as an argument")
    variable = variable_for(name)
    others = [each for each in draft.spec["driver"].get("env", ()) if each["name"] != variable["name"]]
    draft.spec["driver"]["env"] = [*others, variable]
    return f"$({variable['name']})"


def fill(draft: Draft) -> None:
    """Call this once the driver has its image. It also covers a schedule that was rendered before."""
    variables = [variable_for(name) for name in names.RUN_MOMENTS]
    used = [variable for variable in variables if variable in draft.spec["driver"].get("env", ())]
    if not used:
        return
    if draft.written.scheduled:
        branch(draft.spec, "driver", "annotations")[names.TIME_ZONE] = time_zone(draft.manifest["spec"])
    # Kubernetes gives a variable the empty text if its annotation is missing.
    tests = " && ".join(f'[ -n "${variable["name"]}" ]' for variable in used)
    guard = {
        "name": GUARD,
        "image": image_of(draft, "driver").reference,
        "command": ["sh", "-c", f"{tests} || {{ echo '{_MISSING}'; exit 1; }}"],
        "env": used,
        "resources": {"requests": dict(_REQUESTS)},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    pod = pods.template_spec(draft, "driver")
    pod["initContainers"] = [guard, *(each for each in pod.get("initContainers", ()) if each["name"] != GUARD)]


def time_zone(schedule: Tree) -> str:
    """Return the name of a schedule's time zone. The operator's own zone, which it calls Local, is UTC."""
    prefixed = re.match(r"\s*(?:CRON_)?TZ=(\S+)", schedule.get("schedule", ""))
    zone: str = prefixed[1] if prefixed else schedule.get("timeZone") or "Local"
    return "UTC" if zone == "Local" else time_zones.aliases().get(zone, zone)
