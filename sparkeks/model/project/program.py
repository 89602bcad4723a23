"""Tells from a project's program whether its stack files describe the platform."""

import ast
from pathlib import Path

from sparkeks.model.project import program_file


def builds_own_stack(project: Path) -> bool:
    """Return False if the program gives `SparkPlatform` just what `current_stack` read, or uses no `SparkPlatform`.

    Any other program has to be run to know its settings, which takes seconds.
    """
    main = program_file(project)
    try:
        nodes = list(ast.walk(ast.parse(main.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return False
    calls = [node for node in nodes if _calls(node, "SparkPlatformArgs") and isinstance(node, ast.Call)]
    if not calls:
        modules = (*main.parent.glob("*.py"), *main.parent.glob("[!.]*/*.py"))
        return any(b"SparkPlatformArgs" in module.read_bytes() for module in modules)
    stored = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    read = {
        target.id
        for node in nodes
        if isinstance(node, ast.Assign) and _calls(node.value, "current_stack")
        for target in node.targets
        if isinstance(target, ast.Name) and stored.count(target.id) == 1
    }
    given = [
        next(iter([*call.args, *(word.value for word in call.keywords if word.arg == "stack")]), None) for call in calls
    ]
    return not all(_calls(each, "current_stack") or (isinstance(each, ast.Name) and each.id in read) for each in given)


def _calls(node: ast.AST | None, name: str) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == name
