"""Reads YAML and JSON as plain data that remembers its lines, within limits on size, depth and alias expansion.

The tree is built from the parser's events, because a loader would recurse and expand before any limit could stop it.
"""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from sparkeks.base.findings import Finding, InputError, Severity
from sparkeks.base.rules import rule

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
_NODE_BYTES = 8  # what a node weighs besides its text, so that aliases to empty values count too

KeyPath = Sequence[str | int]

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_OCTAL = re.compile(r"0[0-7]{1,20}")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,30}\.[0-9]*|[0-9]{1,30}(?=[eE]))([eE][-+]?[0-9]{1,2})?")

# JSON writes a character beyond 16 bits as two escapes, which YAML does not join.
_SURROGATES = re.compile(r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")
# What the parser stumbles over, on the line that it names or just before, and the fix.
_SLIPS = {
    r"^\s*```": "remove the ``` lines around the text",
    r"[\xa0\u2007\u202f]": "replace the no-break spaces, which come from a web page, with plain ones",
    r"^ *\t": "indent with spaces, not tabs",
    r"^\s*//": "remove the // comment; YAML's comments start with #",
    r"^\s*\{[{%]": "render the Helm or Jinja template first",
}


@dataclass(slots=True)
class _Node:
    value: Any  # a scalar, a list of nodes, or a dict of nodes
    line: int
    text: str | None = None
    weight: int = _NODE_BYTES
    depth: int = 0
    key_lines: dict[str, int] | None = None

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


@dataclass
class Document:
    """One document of a file. `data` is plain dicts, lists and scalars, with text keys and nothing shared."""

    file: str
    data: Any
    _root: _Node | None = field(default=None, repr=False)
    duplicates: list[Finding] = field(default_factory=list)  # keys that are set twice, where the reader goes on

    def _walk(self, path: KeyPath) -> tuple[_Node | None, int | None]:
        node, line = self._root, self._root.line if self._root else None
        for step in path:
            if node and node.key_lines and isinstance(step, str) and step in node.key_lines:
                node, line = node.value[step], node.key_lines[step]
            elif node and isinstance(node.value, list) and isinstance(step, int) and 0 <= step < len(node.value):
                node, line = node.value[step], node.value[step].line
            else:
                return None, line
        return node, line

    def line(self, path: KeyPath = ()) -> int | None:
        """Return the line of the key at `path`, or of its nearest ancestor that the file has."""
        return self._walk(path)[1]

    def text(self, path: KeyPath) -> str | None:
        """Return the scalar at `path` as it was typed: `1.30`, where `data` has 1.3."""
        node = self._walk(path)[0]
        return node.text if node else None

    def value(self, path: KeyPath) -> Any:
        node = self._walk(path)[0]
        return node.plain() if node else None

    def finding(self, path: KeyPath, severity: Severity, code: str, message: str, fix: str = "") -> Finding:
        return Finding(self.file, self.line(path), severity, code, message, fix)


@rule("unreadable", "The file is missing, or cannot be read")
def read_documents(path: Path, shown_as: str | None = None, *, past_duplicates: bool = False) -> Iterator[Document]:
    """Return the documents of a file, one at a time and without the empty ones. Raises `InputError`.

    With `past_duplicates`, a key that is set twice does not raise, and the caller must report `Document.duplicates`.
    """
    name = shown_as or str(path)
    try:
        with path.open("rb") as stream:
            raw = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise _refuse(name, None, "unreadable", f"cannot read this file: {error.strerror}", "check the path") from None
    return parse_documents(raw, name, past_duplicates=past_duplicates)


def read_document(path: Path, shown_as: str | None = None) -> Document:
    """Return the only document of a file. An empty file is an empty mapping."""
    name = shown_as or str(path)
    first, *others = list(read_documents(path, name)) or [Document(name, {}, _Node({}, 1))]
    if others:
        raise _refuse(
            name, others[0].line(), "syntax", "this file may contain only one YAML document", "remove the `---`"
        )
    return first


@rule("encoding", "The file is not UTF-8 or UTF-16 text")
@rule("too-large", "The file exceeds the [input limits](jobs.md#files) on size")
def parse_documents(raw: bytes, name: str, *, past_duplicates: bool = False) -> Iterator[Document]:
    if len(raw) > MAX_BYTES:
        raise _refuse(name, None, "too-large", f"the file is larger than {MAX_BYTES >> 20} MiB", "split it")
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # what PowerShell's `>` writes
    try:
        text = raw.decode("utf-16" if utf16 else "utf-8-sig")
        if text.lstrip().startswith(("{", "[")):
            text = _SURROGATES.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
        builder = _Builder(name)
        for root in builder.roots(yaml.parse(text, _Parser)):
            duplicates, builder.duplicates = sorted(builder.duplicates, key=lambda each: each.line or 0), []
            if duplicates and not past_duplicates:
                raise InputError(duplicates)
            if root.value is not None:
                yield Document(name, root.plain(), root, duplicates)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise _refuse(name, line, "encoding", "the file is not UTF-8 text", "save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in str(error.problem):  # libyaml's own limit, which it meets while it looks ahead
            raise _too_deep(name, at) from None
        raise _bad_syntax(name, text, at or 1, str(error.problem)) from None
    except yaml.YAMLError:
        raise _refuse(name, None, "encoding", "the file contains control characters", "save it as UTF-8 text") from None


def _refuse(name: str, line: int | None, code: str, message: str, fix: str) -> InputError:
    return InputError([Finding(name, line, "error", code, message, fix)])


@rule("syntax", "The file is not valid YAML or JSON")
def _bad_syntax(name: str, text: str, at: int, problem: str) -> InputError:
    lines = list(enumerate(text.split("\n", at)[:at], 1))[-3:]
    slips = ((number, fix) for number, line in lines for sign, fix in _SLIPS.items() if re.search(sign, line))
    usual = "line it up with the keys or items beside it, and quote values that contain `: ` or start with a symbol"
    at, fix = next(slips, (at, usual))
    return _refuse(name, at, "syntax", f"not valid YAML: {problem}", fix)


@rule("too-deep", "The file exceeds the input limit on nesting")
def _too_deep(name: str, line: int | None) -> InputError:
    return _refuse(name, line, "too-deep", f"the file is nested deeper than {MAX_DEPTH} levels", "flatten it")


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag in ("!", "tag:yaml.org,2002:str"):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _OCTAL.fullmatch(text):  # file modes, as kubectl reads them
        return int(text, 8)
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _joined(first: _Node, second: _Node) -> _Node:
    """Return what a key that is set twice most likely means, so that later checks do not find half of it missing."""
    if isinstance(first.value, list) and isinstance(second.value, list):
        return replace(second, value=first.value + second.value)
    if first.key_lines is None or second.key_lines is None:
        return first if second.value is None else second
    return replace(second, value=first.value | second.value, key_lines=first.key_lines | second.key_lines)


class _Builder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.anchors: dict[str, _Node] = {}
        self.expanded_bytes = 0
        self.duplicates: list[Finding] = []

    def roots(self, events: Iterator[Any]) -> Iterator[_Node]:
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                self.anchors.clear()
                yield self.node(event, events, 0)

    def node(self, event: Any, events: Iterator[Any], level: int) -> _Node:
        line = event.start_mark.line + 1
        self.limit_depth(level, line)
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), line, level)
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(_scalar(event), line, event.value, _NODE_BYTES + len(event.value))
        else:
            children = []
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                children.append(self.node(child, events, level + 1))
            node = _Node(children, line)
            node.weight += sum(child.weight for child in children)
            node.depth = 1 + max((child.depth for child in children), default=0)
            if isinstance(event, yaml.MappingStartEvent):
                node.value, node.key_lines = self.mapping(children)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def limit_depth(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep(self.name, line)

    def alias(self, anchor: str, line: int, level: int) -> _Node:
        if anchor not in self.anchors:
            message = f"the alias *{anchor} refers to an anchor that is not defined before it"
            raise _refuse(self.name, line, "syntax", message, f"define &{anchor} first, or quote the value")
        node = self.anchors[anchor]
        self.limit_depth(level + node.depth, line)
        self.expanded_bytes += node.weight
        if self.expanded_bytes > MAX_BYTES:
            message = f"aliases expand to more than {MAX_BYTES >> 20} MiB"
            raise _refuse(self.name, line, "too-large", message, "use fewer nested aliases")
        return node

    @rule("duplicate-key", "A mapping has the same key twice")
    def mapping(self, children: list[_Node]) -> tuple[dict[str, _Node], dict[str, int]]:
        values: dict[str, _Node] = {}
        lines: dict[str, int] = {}
        merged: list[_Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if key.text is None:
                fix = "quote the value if it starts with `{{` or `[`"
                raise _refuse(self.name, key.line, "syntax", "a key must be plain text", fix)
            if key.text == "<<":
                merged += value.value if isinstance(value.value, list) else [value]
            elif key.text in values:
                message = f"key `{key.text}` is already set on line {lines[key.text]}"
                fix = "merge the two into one" if value.key_lines else "keep one of them"
                self.duplicates.append(Finding(self.name, key.line, "error", "duplicate-key", message, fix))
                values[key.text], lines[key.text] = _joined(values[key.text], value), key.line
            else:
                values[key.text], lines[key.text] = value, key.line
        for source in merged:
            if source.key_lines is None:
                raise _refuse(self.name, source.line, "syntax", "`<<` merges only mappings", "point it at a mapping")
            for name, line in source.key_lines.items():
                values.setdefault(name, source.value[name])
                lines.setdefault(name, line)
        return values, lines


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Go's YAML parsers read these as numbers or booleans, while PyYAML would leave them unquoted.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^([-+]?[0-9_.]+([eE][-+]?[0-9]+)?|0o[0-7]+|[yYnN])$"), None
)


def dump_yaml(data: Any) -> str:
    """Return YAML in which every string is quoted if kubectl or Helm would read it as another type."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
