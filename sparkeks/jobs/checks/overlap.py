"""Reduces the findings that one mistake causes to one."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from sparkeks.base.findings import Finding
from sparkeks.spec.job import Keys

_ROLE = re.compile(r"\bthe (driver|executor)\b")
_ROLE_NAME = re.compile(r"\b(driver|executor)\b")


def one_for_each_mistake(findings: Iterable[Finding], values: Mapping[Finding, Keys]) -> list[Finding]:
    """`values` has the keys of the findings that are about a single value."""
    findings = list(dict.fromkeys(findings))
    first_errors = {values[each]: each for each in reversed(findings) if each.severity == "error" and each in values}
    kept: dict[object, Finding] = {}
    for finding in findings:
        first = first_errors.get(values.get(finding, ()), finding)
        # What is said of a refused value would mislead, and a placeholder is not yet a value at all.
        if first.code != finding.code and (finding.severity != "error" or first.code == "placeholder"):
            continue
        same = (finding.file, finding.line, finding.severity, finding.code, _ROLE.sub("", finding.message))
        if same not in kept:
            kept[same] = finding
        else:
            # A field that both roles share is wrong for both.
            earlier = kept[same]
            alike = _ROLE_NAME.sub("", earlier.fix) == _ROLE_NAME.sub("", finding.fix) and earlier.fix != finding.fix
            fix = f"{earlier.fix}, and the same for the executor" if alike else finding.fix
            kept[same] = replace(finding, message=_ROLE.sub("each pod", finding.message), fix=fix)
    return list(kept.values())
