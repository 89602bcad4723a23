"""The codes that `check` reports: their page, docs/checks.md, and what `--ignore` does with them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from sparkeks.base.findings import Finding
from sparkeks.base.rules import DECLARED, Rule, import_modules
from sparkeks.spec.spelling import likely

# The packages that declare rules, each with the heading of its section.
SECTIONS = {
    "sparkeks.base": "Any file",
    "sparkeks.model": "Stack and pool files",
    "sparkeks.jobs": "Jobs",
    "sparkeks.features": "Libraries",
}

_INTRODUCTION = """\
<!-- Generated from the `@rule` declarations by `make generated`. -->
# What `sparkeks check` finds

An **error** means that the job is certain to fail or is ambiguous, and the exit status is 1. A **warning** means that
the job probably does not do what you meant, or that `check` had to guess, as it must about an image of your own.
A **note** says what sparkeks changed or decided for you. A finding that a flag caused names the flag.

Each warning shows its code, and `--json` gives every finding's. To silence a warning or a note, pass `--ignore CODE` to
`check`, `render` or `submit`, or list codes in the job's annotation: `sparkeks/ignore: "s3-access, idle-gpu"`. An error
cannot be silenced.

`check` cannot see what the job's code computes, what an image of your own contains, which objects exist in the cluster,
or what other jobs are using. `submit` verifies the objects, and `sparkeks preflight` reads the account's EC2 quotas.
[Jobs](jobs.md#the-nodes-that-check-lists) explains how `check` predicts nodes.
"""


def declared() -> Mapping[str, Rule]:
    """Return every rule by its code."""
    import_modules(*SECTIONS)
    return DECLARED


def exists(code: str) -> bool:
    # The modules that `check` needs anyway declare nearly every code, and importing all the others takes time.
    import_modules("sparkeks.model.rules", "sparkeks.jobs.checks", "sparkeks.features")
    return code in DECLARED or code in declared()


def suggestion(code: str) -> str:
    meant = likely(code, declared())
    return f"did you mean {meant}?" if meant else "docs/checks.md lists the codes"


def unless_ignored(findings: Iterable[Finding], codes: Collection[str]) -> list[Finding]:
    """Drop the warnings and notes with these codes. An error stays, and its fix says why."""
    kept = (each for each in findings if each.severity == "error" or each.code not in codes)
    return [
        replace(each, fix=f"{each.fix} (an error cannot be ignored)") if each.code in codes else each for each in kept
    ]


def reference() -> str:
    """Return the text of docs/checks.md."""
    text = _INTRODUCTION
    for package, title in SECTIONS.items():
        text += f"\n## {title}\n\n| Code | Finding |\n|---|---|\n"
        for code, rule in sorted(declared().items()):
            if rule.module.startswith(package):
                text += f"| `{code}` | {rule.summary} |\n"
    return text
