"""Where a release's chart comes from, and the values that it finally gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from sparkeks.base.findings import UserError
from sparkeks.model import pins
from sparkeks.model.kubernetes.common import Values, merge, mirrored
from sparkeks.model.stack import Stack


@dataclass(frozen=True)
class Source:
    chart: str
    version: str | None = None
    repository: str | None = None


def source(stack: Stack, name: str) -> Source:
    chart, mirror = pins.CHARTS[name], stack.settings.charts.mirror
    if not mirror:
        if chart.repository.startswith("oci://"):
            return Source(f"{chart.repository}/{name}", chart.version)
        return Source(name, chart.version, chart.repository)
    # A relative path stays relative, so that the state is the same on every machine.
    archive, folder = Path(mirror, f"{name}-{chart.version}.tgz"), Path(mirror, name)
    for path, proof in ((archive, archive), (folder, folder / "Chart.yaml")):
        if (stack.directory / proof).is_file():
            return Source(path.as_posix() if path.is_absolute() else f"./{path.as_posix()}")
    origin = (
        f"{chart.repository}/{name}" if chart.repository.startswith("oci://") else f"{name} --repo {chart.repository}"
    )
    raise UserError(
        f"the chart mirror {mirror} has neither {archive.name} nor {name}/Chart.yaml",
        f"run `helm pull {origin} --version {chart.version} --destination {mirror}`",
        code="chart-mirror",
    )


def final_values(stack: Stack, name: str, values: Mapping[str, Any]) -> Values:
    """Merge the images' addresses, our values and the stack's `charts.values`. A later one wins."""
    images = (_nested(key, mirrored(stack, address)) for key, address in pins.CHART_IMAGES.get(name, {}).items())
    return reduce(merge, (*images, values, stack.settings.charts.values.get(name, {})), {})


def _nested(path: str, value: str) -> Values:
    key, _, rest = path.partition(".")
    return {key: _nested(rest, value) if rest else value}
