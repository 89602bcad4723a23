"""A library in a folder of its own in the image, which a job can replace with another version."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sparkeks.model import image
from sparkeks.model.runtime import Jar, Runtime, line_of
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import artifacts, image_of
from sparkeks.spec.job import branch
from sparkeks.spec.view import OWN_CONNECTORS_ANNOTATION, ROLES, JobView, Setting


@dataclass(frozen=True, kw_only=True)
class Connector:
    name: str  # of its folder, and its key in a runtime's `connectors`
    # It matches the artifacts that take the connector's place.
    pattern: str
    # Its main jar in a runtime that a stack can build.
    jar: Callable[[Runtime], Jar]
    # The Java packages of the classes that settings name.
    packages: tuple[str, ...] = ()
    # The line of Spark that such an artifact is built for, given its name and version; None for any, or if unknown.
    built_for: Callable[[str, str], str | None] = lambda name, version: None
    first_on_class_path: bool = False

    @property
    def our_jar(self) -> str | None:
        """The file in its folder with the classes of `image/java/` that extend it, which serve any version of it."""
        return f"sparkeks-{self.name}.jar" if (image.JAVA_SOURCE / self.name).is_dir() else None

    def owns(self, artifact: str) -> bool:
        return bool(re.fullmatch(self.pattern, artifact))

    def own_artifacts(self, job: JobView) -> dict[str, Setting]:
        return {name: version for name, version in artifacts(job).items() if self.owns(name)}

    def is_replaced(self, job: JobView) -> bool:
        return bool(self.own_artifacts(job)) or self.name in job.annotation_words(OWN_CONNECTORS_ANNOTATION)

    def in_image(self, job: JobView) -> bool:
        return self.name in in_both_images(job)

    def version(self, job: JobView) -> str | None:
        """Return the version that the job will run, if that is known."""
        if self.is_replaced(job):
            return next((version.value for version in self.own_artifacts(job).values()), None)
        return next((version for name, version in in_both_images(job).items() if self.is_in(name)), None)

    def is_in(self, folder: str) -> bool:
        """Return whether that folder holds the connector. The folder of an admin's package has its artifact's name."""
        return folder == self.name or self.owns(folder)


def in_both_images(job: JobView) -> dict[str, str]:
    driver, executor = (image_of(job, role).connectors for role in ROLES)
    return {name: version for name, version in driver.items() if name in executor}


def sparks_own(name: str, version: str) -> str:
    """Return the line of Spark for one of its own modules, which has Spark's version."""
    return line_of(version)


def add_jar(draft: Draft, connector: str, file_name: str) -> None:
    """Load a jar of the image along with the job's own jars, since it can use no class of theirs otherwise."""
    address = f"local://{image.CONNECTORS_DIR}/{connector}/{file_name}"
    # With `deps.jars`, spark-submit ignores the setting.
    if draft.get("deps", "jars") or "spark.jars" not in draft.conf:
        listed = branch(draft.spec, "deps").setdefault("jars", [])
        if address not in listed:
            listed.append(address)
    else:
        extend(draft.conf, "spark.jars", address)


def extend(conf: dict[str, str], key: str, item: str) -> None:
    """Add to a setting that is a list, and keep what the job has in it."""
    conf[key] = ",".join(dict.fromkeys(filter(None, [*map(str.strip, conf.get(key, "").split(",")), item])))
