"""Decides what runs the job's SQL and DataFrames: the engine that it names or loads, or else the stack's."""

from sparkeks.base import names
from sparkeks.base.findings import one_of
from sparkeks.base.rules import rule
from sparkeks.features import ENGINE_NAMES, ENGINES
from sparkeks.features.connector import extend
from sparkeks.spec import pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.view import ENGINE_ANNOTATION

_PLUGINS, _KEYS = "spark.plugins", ("metadata", "annotations", ENGINE_ANNOTATION)


def _loaded(draft: Draft) -> list[str]:
    return [name for name, engine in ENGINES.items() if engine.plugin in draft.listed(_PLUGINS)]


@rule("engine", "The job asks for two engines, or cannot use the stack's default engine")
def fill_named(draft: Draft) -> None:
    """Call this before the image is chosen, which depends on the engine."""
    named = draft.annotation(ENGINE_ANNOTATION).lower()
    if named and named not in ENGINE_NAMES:
        draft.error(_KEYS, "bad-value", f"there is no engine `{named[:80]}`", f"use {one_of(ENGINE_NAMES)}")
        return
    wanted = dict.fromkeys(filter(None, [named, *_loaded(draft)]))
    if len(wanted) > 1:
        message = f"the job asks for the engines {' and '.join(wanted)}, and only one can run its queries"
        fix = f"choose one with --engine, or remove one from {_PLUGINS}"
        draft.error(draft.where(_PLUGINS), "engine", message, fix)
    elif named in ENGINES:
        extend(draft.conf, _PLUGINS, ENGINES[named].plugin)
        if ENGINES[named].on_gpus and not pods.gpus(draft, "executor"):
            draft.spec["executor"]["gpu"] = {"name": names.GPU, "quantity": 1}


def fill_default(draft: Draft) -> None:
    """Call this once the job has its image."""
    default = ENGINES.get(draft.platform.engine)
    if not default or draft.annotation(ENGINE_ANNOTATION) or _loaded(draft):
        return
    if obstacle := default.obstacle(draft):
        draft.note(_KEYS, "engine", f"the job runs without {default.name}, the stack's engine: {obstacle}")
    else:
        extend(draft.conf, _PLUGINS, default.plugin)
        if draft.setting("spark.executor.memory"):
            message = f"the job runs on {default.name}, the stack's engine, which adds off-heap memory to each executor"
            draft.note(draft.where("spark.executor.memory"), "engine", message, "to run without it, use --engine spark")
