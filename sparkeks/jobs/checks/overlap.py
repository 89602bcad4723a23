"""Reduces the findings that one mistake causes to one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sparkeks.base.findings import Finding
from sparkeks.spec.job import Keys
from sparkeks.spec.view import Subject


def one_for_each_mistake(findings: Sequence[Finding], subjects: dict[Finding, Subject]) -> list[Finding]:
    about = {finding: subjects.get(finding, Subject()) for finding in findings}
    errors: defaultdict[Keys | None, set[str]] = defaultdict(set)
    for finding, subject in about.items():
        if subject.value and finding.severity == "error":
            errors[subject.value].add(finding.code)
    kept: dict[Finding, Finding] = {}
    for finding, subject in about.items():
        # A warning about a refused value would mislead, and a placeholder is not yet a value at all.
        refused_as = {"placeholder"} if "placeholder" in errors[subject.value] else errors[subject.value]
        if refused_as and finding.code not in refused_as:
            continue
        shared = replace(finding, message=subject.for_each_pod, fix="") if subject.for_each_pod else finding
        kept[shared] = replace(shared, fix=finding.fix) if shared in kept else finding
    return list(kept.values())
