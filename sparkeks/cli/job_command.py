"""Tells our flags from the job's own arguments."""

from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from sparkeks.base.findings import closest
from sparkeks.jobs.load.flag_table import SPARK_SUBMIT_ONLY

ARGUMENT_FLAG = "--job-argument"
# After the file, these are likelier a flag in the wrong place, or a pattern that the shell has expanded.
_NOT_FOR_A_JOB, _JOBS = ("--detach", "--replace", "--local"), (".jar", ".py", ".yaml")


class JobCommand(TyperCommand):
    """The job gets all after `--`; or all after its file, where a flag that only spark-submit has came first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else self._marked(ctx, args))

    def _marked(self, ctx: Any, args: list[str]) -> list[str]:
        options = (each for each in self.get_params(ctx) if each.param_type_name == "option")
        known: dict[str, Any] = {flag: each for each in options for flag in each.opts}
        index, like_spark_submit, has_file = 0, False, False
        while index < len(args):
            word = args[index]
            if word == "--" or (has_file and like_spark_submit):
                if not has_file:
                    return args
                theirs = args[index + (word == "--") :]
                ours = [
                    each for each in theirs if each in _NOT_FOR_A_JOB or (each.endswith(_JOBS) and Path(each).exists())
                ]
                if ours and word != "--":
                    typer.echo(
                        f"note: {ours[0]} follows {args[index - 1]}, so it is passed to that job as an argument",
                        err=True,
                    )
                return [*args[:index], *(f"{ARGUMENT_FLAG}={each}" for each in theirs)]
            flag = word.partition("=")[0] if word.startswith("--") else word[:2]
            if len(word) < 2 or not word.startswith("-"):
                has_file = True
            elif flag not in known:
                meant = closest(flag, [name for name, each in known.items() if not each.hidden])
                hint = f" Did you mean {meant}?" * bool(meant)
                ctx.fail(f"No such option: {flag}.{hint} If it is for the job, put -- before the job's arguments.")
            else:
                like_spark_submit |= known[flag].name in SPARK_SUBMIT_ONLY and not has_file
                index += word == flag and not known[flag].is_flag
            index += 1
        return args
