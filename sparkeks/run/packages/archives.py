"""Keeps a job's Python packages in its team's folder, as an archive for each architecture.

The folder's name is a hash of what was asked for, so an unchanged set costs one request.
"""

import json
import re
import tarfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from sparkeks.base import names
from sparkeks.cluster.connect import Connection
from sparkeks.model.runtime import PYTHON
from sparkeks.run.packages.wheels import Request, Unavailable
from sparkeks.spec.images import image_of, python_of
from sparkeks.spec.job import Packages
from sparkeks.spec.view import JobView

_ARCHITECTURES = ("amd64", "arm64")


def uploaded(connection: Connection, job: JobView, say: Callable[[str], None]) -> Packages:
    built, bucket = image_of(job, "driver").built, job.platform.bucket
    request = Request.of(job.written, python_of(job) or PYTHON, built.python_packages if built else ())
    folder = f"{job.team.prefix}/{names.CODE_FOLDER}/packages/{request.digest()}"
    with connection.aws("s3", f"store the job's Python packages in s3://{bucket}", job.team) as s3:
        try:
            return Packages(**json.load(s3.get_object(Bucket=bucket, Key=f"{folder}/packages.json")["Body"]))
        except s3.exceptions.NoSuchKey:
            say(
                f"resolving the job's packages for Python {request.python}; "
                "later jobs with the same packages reuse the result"
            )
        with TemporaryDirectory(prefix="sparkeks-") as scratch:
            archives, missing = build(request, Path(scratch), say)
            # Each upload has its own folder, since someone else may be uploading later versions of the same set.
            keys = {name: f"{folder}/{Path(scratch).name}/{archive.name}" for name, archive in archives.items()}
            for name, archive in archives.items():
                say(f"uploading the packages for {name} ({archive.stat().st_size / 1e6:.1f} MB)")
                s3.upload_file(str(archive), bucket, keys[name])
        packages = Packages({name: f"s3://{bucket}/{key}" for name, key in keys.items()}, missing)
        # This is written last, so that an interrupted upload is not taken for the result.
        s3.put_object(Bucket=bucket, Key=f"{folder}/packages.json", Body=json.dumps(asdict(packages)).encode())
        return packages


def build(request: Request, scratch: Path, say: Callable[[str], None]) -> tuple[dict[str, Path], dict[str, str]]:
    """Return an archive for each architecture that has every package, and the reason for each that does not.

    There are no archives if the image already has all the packages.
    """
    resolved, failures = request.resolve(scratch), {}
    left_out: list[str] = []
    for architecture in _ARCHITECTURES:
        try:
            left_out = request.install(resolved, scratch / architecture, architecture)
        except Unavailable as error:
            # Any other failure, such as the network's, must not be kept as a fact about the package.
            if not (package := _without_wheel(error.reason)):
                raise
            failures[architecture] = (f"{package} has no wheel for {architecture} and Python {request.python}", error)
    if len(failures) == len(_ARCHITECTURES):
        why, cause = failures[_ARCHITECTURES[0]]
        raise Unavailable(f"{why}: {cause.reason}")
    for line in left_out:
        say(line)
    archives = {name: scratch / f"{name}.tar.gz" for name in _ARCHITECTURES if name not in failures}
    if not failures and not any(scratch.glob("*/*")):
        return {}, {}
    for name, file in archives.items():
        with tarfile.open(file, "w:gz", compresslevel=1, dereference=True) as archive:
            archive.add(scratch / name, ".")
    return archives, {architecture: why for architecture, (why, _) in failures.items()}


def _without_wheel(reason: str) -> str | None:
    signs = (
        r"(\S+) has no wheels with a matching|Failed to (?:download and )?build `([^` ]+)|incompatible.*?([^/ ]+\.whl)"
    )
    found = re.search(signs, reason)
    return next(filter(None, found.groups())) if found and "error sending request" not in reason else None
