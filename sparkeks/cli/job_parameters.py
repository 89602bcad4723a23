"""The flags that describe a job, which `check`, `render`, `submit` and the sessions share."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

import typer

from sparkeks.cli.job_command import ARGUMENT_FLAG
from sparkeks.features import ENGINE_NAMES
from sparkeks.jobs.load.flag_table import BadOption, flag_of, job_options

Options = dict[str, Any]
JobArgument = Annotated[str, typer.Argument(help="A .py, .jar or .sql file, local or in S3, or a manifest file.")]
ArgsArgument = Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS...]", help="Arguments to pass to the job.")]
IdleOption = Annotated[str, typer.Option(metavar="DURATION", help="Stop the session after this long without a query.")]
_Command = Callable[..., None]
_job = functools.partial(typer.Option, rich_help_panel="The job")
_needs = functools.partial(typer.Option, rich_help_panel="Dependencies and environment")
_spark = functools.partial(
    typer.Option, rich_help_panel="As in spark-submit; if you use one of these, you can omit the -- before ARGS"
)
_hidden = functools.partial(typer.Option, hidden=True)
_Text, _List, _Count = str | None, list[str] | None, int | None

# By the client's name for each.
_FLAGS = {
    "name": Annotated[_Text, _job(help="The job's name. Default: taken from its file.")],
    "unique": Annotated[bool, _job("--unique", help="Add a suffix to the name, so that each run has a unique name.")],
    "team": Annotated[
        _Text, _job("--team", "-n", help="The team, which is also the namespace. Required if there are several teams.")
    ],
    "spark": Annotated[
        _Text, _job(metavar="VERSION", help="The Spark version, such as 3.5. Default: the stack's first runtime.")
    ],
    "engine": Annotated[
        _Text,
        _job(
            metavar="|".join(ENGINE_NAMES),
            help="The engine that runs SQL and DataFrames. Default: the stack's jobs.engine.",
        ),
    ],
    "executors": Annotated[_Count, _job(min=1, help="The number of executors.")],
    "cores": Annotated[_Count, _job(min=1, help="Cores for each executor. Default: enough to fill a node.")],
    "memory": Annotated[_Text, _job(help="Heap for each executor, such as 16g.")],
    "gpu": Annotated[
        bool, _job("--gpu", help="Give each executor one GPU. Uses RAPIDS unless --engine selects another engine.")
    ],
    "mig": Annotated[_Text, _job(metavar="PROFILE", help="Like --gpu, but with a MIG slice of this profile.")],
    "shared_gpu": Annotated[
        bool, _job("--shared-gpu", help="Give each executor a time slice of a GPU. Does not use RAPIDS.")
    ],
    "gpu_memory": Annotated[
        _Text, _job(metavar="SIZE", help="Like --gpu, on a GPU with at least this much memory, such as 40g.")
    ],
    "gpu_model": Annotated[
        _Text, _job(metavar="NAME", help="Like --gpu, on one of these GPU models, such as L40S or L4,A10G.")
    ],
    "tasks_per_gpu": Annotated[
        _Count, _job(min=1, help="Concurrent tasks on each GPU. Default: 1, or with RAPIDS one for each core.")
    ],
    "conf": Annotated[_List, _job("--conf", "-c", metavar="KEY=VALUE", help="A Spark setting. Can be repeated.")],
    "var": Annotated[
        _List,
        _job("--var", "--hivevar", metavar="NAME=VALUE", help="A value for ${NAME} in a SQL file. Can be repeated."),
    ],
    "priority": Annotated[
        Literal["low", "normal", "high"] | None,
        _job(case_sensitive=False, help="Waiting jobs start by priority, then by age. Default: normal."),
    ],
    "timeout": Annotated[
        _Text, _job(metavar="DURATION", help="Stop the job after this long, such as 2h. Time in the queue counts.")
    ],
    "retries": Annotated[_Count, _job(min=0, help="How many times to retry the job if it fails.")],
    "zone": Annotated[
        _Text, _job(help="Run only in this Availability Zone. Default: the first zone that has capacity.")
    ],
    "ignore": Annotated[_List, _job(metavar="CODE", help="Hide the warnings and notes of this rule. Can be repeated.")],
    "py_files": Annotated[
        _List, _needs(help="Python modules, folders or archives to import. Can be repeated or comma-separated.")
    ],
    "requirements": Annotated[_List, _needs(metavar="FILE", help="A requirements file or a pyproject.toml.")],
    "find_links": Annotated[
        _List, _needs(metavar="FOLDER|URL", help="Also look for Python packages in this folder or at this URL.")
    ],
    "env": Annotated[
        _List,
        _needs(metavar="KEY=VALUE", help="An environment variable for the driver and executors. Can be repeated."),
    ],
    "secret": Annotated[
        _List, _needs(metavar="KEY=NAME/KEY", help="An environment variable from a Kubernetes Secret. Can be repeated.")
    ],
    "class_": Annotated[_Text, _spark("--class", help="A jar's main class. Default: the one in the jar's manifest.")],
    "jars": Annotated[_List, _spark(help="Jars on this machine, in S3 or on the web.")],
    "files": Annotated[_List, _spark(help="Files to place in each pod's working directory.")],
    "archives": Annotated[_List, _spark(help="Archives to extract into each pod's working directory.")],
    "packages": Annotated[_List, _spark(help="Maven packages, as group:artifact:version.")],
    "exclude_packages": Annotated[_List, _spark(help="Dependencies of --packages to exclude, as group:artifact.")],
    "repositories": Annotated[_List, _spark(help="Additional Maven repositories.")],
    "properties_file": Annotated[_Text, _spark(metavar="FILE", help="A file of Spark settings. Flags override it.")],
    "num_executors": Annotated[_Count, _spark(min=1, help="The same as --executors.")],
    "executor_cores": Annotated[_Count, _spark(min=1, help="The same as --cores.")],
    "executor_memory": Annotated[_Text, _spark(help="The same as --memory.")],
    "driver_cores": Annotated[_Count, _spark(min=1, help="The driver's cores.")],
    "driver_memory": Annotated[_Text, _spark(help="The driver's heap.")],
    "driver_java_options": Annotated[_Text, _spark(help="Options for the driver's JVM.")],
    "driver_class_path": Annotated[_Text, _spark(help="Paths in the image for the driver's class path.")],
    "driver_library_path": Annotated[_Text, _spark(help="Paths in the image for the driver's native libraries.")],
    "master": Annotated[_Text, _spark(help="Has no effect, like the options for YARN and Kerberos.")],
    "verbose": Annotated[bool, _hidden("--verbose", "-v")],
    "deploy_mode": Annotated[_Text, _hidden()],
    "queue": Annotated[_Text, _hidden()],
    "principal": Annotated[_Text, _hidden()],
    "keytab": Annotated[_Text, _hidden()],
    "proxy_user": Annotated[_Text, _hidden()],
    "supervise": Annotated[bool, _hidden("--supervise")],
    "total_executor_cores": Annotated[_Count, _hidden()],
    "load_spark_defaults": Annotated[bool, _hidden("--load-spark-defaults")],
    "job_argument": Annotated[_List, _hidden(ARGUMENT_FLAG)],
}


def with_job_flags(without: Collection[str] = ()) -> Callable[[_Command], _Command]:
    """Gives a command these flags in place of its first parameter, which receives them as the client's options."""
    kinds = {name: kind for name, kind in _FLAGS.items() if name not in without}
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_default(kind), annotation=kind)
        for name, kind in kinds.items()
    ]

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            options = {name: given.pop(name) for name in kinds}
            options["args"] = [*(given.get("args") or ()), *(options.pop("job_argument") or ())]
            try:
                job_options(options)
                command(options, **given)
            except BadOption as error:
                raise typer.BadParameter(error.reason, param_hint=flag_of(error.option)) from None

        parameters = [*list(inspect.signature(command).parameters.values())[1:], *flags]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _default(kind: Any) -> bool | None:
    return False if kind.__origin__ is bool else None
