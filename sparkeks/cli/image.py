"""`sparkeks image`: the build context of the stack's Spark images, for building them yourself."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from sparkeks.base.findings import UserError, one_of
from sparkeks.cli.common import StackOption, project_folder
from sparkeks.image import build as image_build
from sparkeks.image.context import context
from sparkeks.model.runtime import RUNTIMES, ImageKey, line_of
from sparkeks.run.program import open_stack


def image(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    spark: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="The Spark version, such as 3.5. Default: the stack's first runtime."),
    ] = None,
    stack: StackOption = None,
) -> None:
    """Write the Dockerfile and build context of the stack's Spark images, and print how to build them."""
    loaded = open_stack(project_folder(), stack)
    if not (runtime := RUNTIMES.get(line_of(spark)) if spark else loaded.runtime):
        raise typer.BadParameter(
            f"there is no runtime for Spark `{spark}`; use {one_of(RUNTIMES)}", param_hint="--spark"
        )
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UserError(f"{directory} exists and is not an empty folder", "name a new folder")
    settings = loaded.settings.image
    for name, text in context(settings, runtime).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8", newline="\n")

    typer.echo(
        f"Wrote {directory / 'Dockerfile'}. Build and push the images, then set image.cpu and image.gpu to their names:"
    )
    keys = [ImageKey(runtime.line, "cpu")]
    if runtime.has_gpu_image:
        keys.append(ImageKey(runtime.line, "gpu"))
    for key in keys:
        build = image_build.describe(loaded, key)
        platforms = ",".join(f"linux/{architecture}" for architecture in build.architectures)
        command = ["docker", "buildx", "build", "--target", key.target, "--platform", platforms]
        if key.target == "gpu" and settings.cuda_base:
            command += ["--build-arg", f"CUDA_IMAGE={settings.cuda_base}"]
        command += ["--tag", f"YOUR_REGISTRY/spark:{build.tag}", "--push", str(directory)]
        typer.echo(f"  {shlex.join(command)}")
