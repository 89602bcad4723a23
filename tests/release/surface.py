"""Reads what a release promises from whichever sparkeks is on the path. `record.py` and the tests both use it."""

import dataclasses
import importlib
import inspect
import json
import shutil
import subprocess
import sys
import typing
from functools import reduce
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import typer
from pydantic import BaseModel

from sparkeks.base.shipped import shipped
from sparkeks.cli.main import app
from sparkeks.cluster.listing import Listing
from sparkeks.model.pools import PoolSpec
from sparkeks.model.settings import Settings
from sparkeks.report.costs import Costs

EVENT_LOG = Path(__file__).resolve().parents[1] / "report/data/eventful.zstd"
# Replacing one of these loses data, or an identity that other people's policies name.
LASTING = (
    "aws:ec2/subnet:Subnet",
    "aws:ec2/vpc:Vpc",
    "aws:ec2/vpcIpv4CidrBlockAssociation:VpcIpv4CidrBlockAssociation",
    "aws:ecr/repository:Repository",
    "aws:eks/cluster:Cluster",
    "aws:iam/role:Role",
    "aws:kms/key:Key",
    "aws:s3/bucket:Bucket",
    "aws:amp/workspace:Workspace",
    "aws:cloudwatch/logGroup:LogGroup",
)
# The keys below these are data, or are recorded with the `platform` output.
_NOT_KEYS = ("inputs", "checksums", "seconds", "platform")


def stored_project(release, folder):
    """Return a project with that release's stack and pool files."""
    for name in ("stacks", "nodepools"):
        shutil.copytree(release / name, folder / name)
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(shipped(name), folder)
    return folder


def platform_output(resources):
    """Return the first team's part of the `platform` output, from the ConfigMap among the planned resources."""
    config_maps = (each.inputs["data"] for each in resources if each.type.endswith(":ConfigMap"))
    text = next(data["platform.json"] for data in config_maps if "platform.json" in data)
    return json.loads(text.replace("<spark-data.bucket>", "acme-spark"))


def commands(group=None, prefix=""):
    """Return each command's flags, and whether each takes a value."""
    group = group or typer.main.get_command(app)
    context, found = typer.Context(group), {}
    for name in group.list_commands(context):
        command = group.resolve_command(context, [name])[1]
        options = (each for each in command.params if each.param_type_name == "option")
        found[prefix + name] = {flag: not o.is_flag for o in options for flag in (*o.opts, *o.secondary_opts)}
        if hasattr(command, "list_commands"):
            found |= commands(command, f"{prefix}{name} ")
    return found


def _data_keys(data, prefix=""):
    if isinstance(data, list):
        return {key for item in data for key in _data_keys(item, prefix)}
    if not isinstance(data, dict):
        return set()
    inside = (_data_keys(value, f"{prefix}{key}.") for key, value in data.items() if key not in _NOT_KEYS)
    return {prefix + key for key in data}.union(*inside)


def _type_keys(kind, prefix=""):
    if inspect.isclass(kind) and dataclasses.is_dataclass(kind):
        fields = typing.get_type_hints(kind)
    elif inspect.isclass(kind) and issubclass(kind, BaseModel):
        fields = {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    else:
        return {key for argument in typing.get_args(kind) for key in _type_keys(argument, prefix)}
    inside = (_type_keys(each, f"{prefix}{name}.") for name, each in fields.items())
    return {prefix + name for name in fields}.union(*inside)


def keys(release, project):
    """Return the keys of the stack and pool files and of each command's JSON, as dotted paths."""
    (project / "failed.log").write_text("java.lang.OutOfMemoryError: Java heap space\n")
    log = ["--event-log", EVENT_LOG]
    lines = {
        "check": ["check", "-s", "company", release / "jobs", project / "absent.yaml"],
        "plan": ["plan", "-s", "company"],
        "doctor": ["doctor", "--log", "failed.log"],
        "report": ["report", *log],
        "report of two runs": ["report", *log, *log],
    }
    # `jobs` and `costs` need a cluster. They print these dataclasses, which the client returns.
    kinds = {"stack file": Settings, "pool file": PoolSpec, "jobs": Listing, "costs": Costs}
    found = {name: sorted(_type_keys(kind)) for name, kind in kinds.items()}
    for name, arguments in lines.items():
        command = [sys.executable, "-m", "sparkeks", *arguments, "--json"]
        found[name] = sorted(_data_keys(json.loads(subprocess.run(command, cwd=project, capture_output=True).stdout)))
    return found


def resolve(path):
    """Return what `module:name` names."""
    module, _, name = path.partition(":")
    if module == "sparkeks.airflow":
        # Airflow is an extra that only the end-to-end tests install, and a signature needs only its base class.
        with mock.patch.dict(sys.modules, {"airflow.sdk": SimpleNamespace(BaseOperator=object)}):
            return reduce(getattr, name.split("."), importlib.import_module(module))
    return reduce(getattr, name.split("."), importlib.import_module(module))


def signature(thing):
    """A model's own signature has the keys of the files, whereas programs use the fields' names."""
    if not (inspect.isclass(thing) and issubclass(thing, BaseModel)):
        return inspect.signature(thing)
    parameter = inspect.Parameter
    return inspect.Signature(
        parameter(name, parameter.KEYWORD_ONLY, default=parameter.empty if field.is_required() else None)
        for name, field in thing.model_fields.items()
    )
