"""The names of time zones, from the tzdata package, so that they do not depend on the machine."""

from functools import cache
from importlib.resources import files

# The database keeps these as zones of their own, but their clocks have matched these cities' since 1970.
_SYSTEM_V = {
    "EST5EDT": "America/New_York",
    "CST6CDT": "America/Chicago",
    "MST7MDT": "America/Denver",
    "PST8PDT": "America/Los_Angeles",
}


@cache
def known_names() -> frozenset[str]:
    return frozenset((files("tzdata") / "zones").read_text(encoding="utf-8").split()) - {"Factory"}


@cache
def aliases() -> dict[str, str]:
    """Return the current name for each other one, such as US/Pacific. Debian's images have only current names."""
    lines = (files("tzdata.zoneinfo") / "tzdata.zi").read_text(encoding="utf-8").splitlines()
    links = (line.split() for line in lines if line.startswith("L "))
    return {alias: zone for _, zone, alias in links if alias != "UTC"} | _SYSTEM_V
