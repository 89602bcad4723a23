"""Records a release, from the stack files, pool files and jobs in a new folder beside this file.

Run it with that release's checkout on PYTHONPATH:

    PYTHONPATH=CHECKOUT python tests/release/record.py tests/release/v2
"""

import importlib
import json
import pkgutil
import sys
import tempfile
from pathlib import Path

import surface
import yaml
from pulumi.dynamic import ResourceProvider

from sparkeks import providers
from sparkeks.jobs import workflow
from sparkeks.jobs.load.flag_table import ALIASES, FLAGS, JobOptions
from sparkeks.model.platform import read_platform
from sparkeks.plan.engine import plan_program
from sparkeks.run.upload import Staging

# The user docs show these, and their optional arguments are the commands' flags or the files' keys.
WITH_ALL_ARGUMENTS = {
    "sparkeks": """
        Client Client.check Client.render Client.submit Client.submit_all Client.find Client.session
        Client.start_session Client.stop_session Client.session_address Client.run_locally Client.jobs Client.report
        Client.costs Client.logs Client.diagnose Client.cancel
        Run.wait Run.logs Run.cancel Run.diagnose Run.report Listener.say Listener.report Listener.write
    """,
    "sparkeks.airflow": "SparkeksOperator",
    "sparkeks.components.platform": "SparkPlatformArgs",
    "sparkeks.model.pools": "PoolSpec",
    "sparkeks.model.settings": """
        BucketGrant ClusterSettings ExistingVpc NetworkSettings Quota Settings StorageSettings SystemNodes TeamSettings
    """,
}
# The user docs show these too, but no optional argument except Pulumi's `opts`.
WITH_REQUIRED_ARGUMENTS = {
    "sparkeks.components.cluster": "Cluster ClusterArgs",
    "sparkeks.components.context": "Cloud.discover",
    "sparkeks.components.images": "Images ImagesArgs",
    "sparkeks.components.karpenter": "Karpenter KarpenterArgs NodePools NodePoolsArgs",
    "sparkeks.components.network": "Network NetworkArgs NetworkRef",
    "sparkeks.components.platform": "SparkPlatform current_stack",
    "sparkeks.components.storage": "Storage StorageArgs",
    "sparkeks.components.teams": "Teams TeamsArgs",
    "sparkeks.components.workloads": "Workloads WorkloadsArgs",
    "sparkeks.model.project": "load_pools",
    "sparkeks.model.stack": "Stack",
}
# These inputs of dynamic resources must match the state. A database's location is updated in place.
STORED_INPUTS = {
    "pulumi-python:dynamic/sparkeks:Guard": ("cluster", "fixed"),
    "pulumi-python:dynamic/sparkeks:Database": ("database",),
}


def _paths(names):
    return [f"{module}:{name}" for module, listed in names.items() for name in listed.split()]


def _arguments(path, *, optional):
    parameters = surface.signature(surface.resolve(path)).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    promised = [each for each in named if optional or each.default is each.empty or each.name == "opts"]
    return {
        "required": [each.name for each in promised if each.default is each.empty],
        "positional": [each.name for each in promised if each.kind != each.KEYWORD_ONLY],
        "keyword_only": [each.name for each in promised if each.kind == each.KEYWORD_ONLY],
    }


def api():
    found = {path: _arguments(path, optional=True) for path in _paths(WITH_ALL_ARGUMENTS)}
    return found | {path: _arguments(path, optional=False) for path in _paths(WITH_REQUIRED_ARGUMENTS)}


def dynamic_providers():
    """Return the import paths by which Pulumi's state refers to them."""
    found = []
    for each in pkgutil.iter_modules(providers.__path__, "sparkeks.providers."):
        for name, thing in vars(importlib.import_module(each.name)).items():
            if name.endswith("Provider") and thing.__module__ == each.name and issubclass(thing, ResourceProvider):
                found.append(f"{each.name}:{name}")
    return found


def stored_inputs(resource):
    if resource.type in surface.LASTING:
        return resource.inputs
    return {key: resource.inputs[key] for key in STORED_INPUTS.get(resource.type, ())}


def rendered(file, platform, scratch):
    """Return the job as `render --upload` prints it."""
    options = JobOptions()
    (job,) = workflow.prepare(workflow.load(file, options), platform, options, uploads=True).raise_on_errors().reviews
    return Staging(platform, scratch).rewrite(job.manifest, job.team, file.parent)


def _write(path, mapping):
    """Write one entry on each line."""
    lines = (f"{json.dumps(key)}: {json.dumps(mapping[key], sort_keys=True)}" for key in sorted(mapping))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(release, scratch):
    project = surface.stored_project(release, scratch)
    plans = {name: plan_program(project, name).resources for name in ("company", "shared")}
    _write(release / "resources.json", {each.urn: stored_inputs(each) for plan in plans.values() for each in plan})
    output = surface.platform_output(plans["company"])
    _write(release / "platform.json", output)
    _write(release / "platform-shared.json", surface.platform_output(plans["shared"]))
    jobs = [rendered(file, read_platform(output), scratch) for file in sorted(release.glob("jobs/*.yaml"))]
    (release / "rendered.yaml").write_text(yaml.safe_dump_all(jobs, sort_keys=False, width=sys.maxsize))
    _write(release / "keys.json", surface.keys(release, project))
    _write(release / "commands.json", surface.commands())
    _write(release / "api.json", api())
    names = {
        "job options": [*FLAGS, *ALIASES],
        "providers": dynamic_providers(),
        "templated fields": surface.resolve("sparkeks.airflow:SparkeksOperator.template_fields"),
    }
    _write(release / "names.json", names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]).resolve(), Path(folder))
