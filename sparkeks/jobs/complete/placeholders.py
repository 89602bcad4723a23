"""Replaces `${sparkeks.NAME}` in text values. It works on parsed values, so no value can change the job's structure."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from sparkeks.base import names
from sparkeks.base.durations import moments
from sparkeks.base.findings import one_of
from sparkeks.base.rules import rule
from sparkeks.jobs.complete import run_date
from sparkeks.model.platform import Platform, Team
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import choose_image
from sparkeks.spec.job import Keys, dig, texts
from sparkeks.spec.spelling import likely

_PLACEHOLDER = re.compile(r"\$\{\s*sparkeks\.([^}$]{0,100})(\}?)", re.IGNORECASE)
# What a stack must have for these to have a value, and how to get it.
_OPTIONAL = {
    "database": ("catalog", "ask an admin to set `catalog: {glue: true}` in the stack file"),
    "gpuImage": ("GPU image", "ask an admin to turn on a GPU pool"),
}


def values(platform: Platform, team: Team, spark: str = "") -> dict[str, str]:
    cpu, gpu = choose_image(platform.images, "cpu", spark), choose_image(platform.images, "gpu", spark)
    known = {
        "bucket": platform.bucket,
        "data": platform.url(team, names.DATA_FOLDER),
        "code": platform.url(team, names.CODE_FOLDER),
        "eventLogs": platform.url(team, names.EVENT_LOG_FOLDER),
        "image": cpu and cpu.reference,
        "gpuImage": gpu and gpu.reference,
        "database": team.database,
        "region": platform.region,
        "cluster": platform.cluster.name,
        "team": team.name,
        **moments(datetime.now(UTC)),
    }
    return {name: value for name, value in known.items() if value}


@rule("placeholder", "A `${sparkeks...}` placeholder does not exist, or text such as `<S3_BUCKET>` was not filled in")
def fill(draft: Draft, own: Mapping[str, str]) -> None:
    """Replace each placeholder with its value on the stack, unless `own` gives it another."""
    known = values(draft.platform, draft.team, str(draft.spec.get("sparkVersion", ""))) | dict(own)

    def replaced(keys: Keys, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            if match[2] and match[1].strip() in names.RUN_MOMENTS and draft.written.scheduled:
                return run_date.reference(draft, keys, match[1].strip())
            if match[2] and match[1].strip() in known:
                return known[match[1].strip()]
            meant = likely(match[1], {*known, *_OPTIONAL})
            if meant in _OPTIONAL.keys() - known.keys():
                lacking, fix = _OPTIONAL[meant]
                message = f"{match[0]} has no value, since the stack has no {lacking}"
            else:
                message = f"there is no placeholder {match[0]}" if match[2] else f"{match[0]} has no closing brace"
                fix = f"write ${{sparkeks.{meant}}}" if meant else f"after `sparkeks.` use {one_of(known)}"
            draft.error(keys, "placeholder", message, fix)
            return "unknown"

        return _PLACEHOLDER.sub(value, text)

    sections: list[tuple[Keys, Any]] = [(("metadata",), draft.metadata), ((), draft.spec)]
    for start, tree in sections:
        for keys, text in texts(tree):
            if "${" in text:
                dig(tree, *keys[:-1])[keys[-1]] = replaced((*start, *keys), text)
