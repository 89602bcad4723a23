"""What a rule about settings yields: a finding that knows its key but not yet its file."""

from dataclasses import dataclass

from sparkeks.base.findings import Finding, Severity
from sparkeks.base.yamlfile import Document, KeyPath


@dataclass(frozen=True)
class Problem:
    path: KeyPath
    code: str
    message: str
    fix: str
    severity: Severity = "error"

    def at(self, document: Document) -> Finding:
        return document.finding(self.path, self.severity, self.code, self.message, self.fix)
