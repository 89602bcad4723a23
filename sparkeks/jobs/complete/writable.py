"""Gives a container with a read-only root file system the folders that Spark writes to."""

from sparkeks.base.rules import rule
from sparkeks.spec import pods
from sparkeks.spec.draft import Draft
from sparkeks.spec.images import image_of
from sparkeks.spec.job import Keys
from sparkeks.spec.view import ROLES, Role
from sparkeks.spec.volumes import WORK_DIR, mounts

# Java unpacks native libraries into the first, and Spark fetches a job's files into both. Spark makes its own volume
# for shuffle files.
_FOLDERS = {"/tmp": "sparkeks-tmp", WORK_DIR: "sparkeks-work-dir"}


@rule("read-only-root", "The root file system is read-only, and a folder that Spark writes to has no volume")
def fill(draft: Draft) -> None:
    for role in ROLES:
        if not (keys := _read_only_root(draft, role)):
            continue
        mounted = mounts(draft, role)
        absent = [path for path in _FOLDERS if not any(mount.holds(path) for mount in mounted)]
        if not absent:
            continue
        listed = " and ".join(absent)
        message = f"the {role} has readOnlyRootFilesystem, but Spark must write to {listed}"
        if not image_of(draft, role).known:
            # A volume would hide whatever such an image keeps there, which is often the job's code.
            fix = f"define an emptyDir under `volumes` for each, and mount it in {role}.volumeMounts"
            draft.warn(keys, "read-only-root", f"{message}, where no writable volume is mounted", fix)
            continue
        for path in absent:
            draft.conf[f"spark.kubernetes.{role}.volumes.emptyDir.{_FOLDERS[path]}.mount.path"] = path
        draft.note(keys, "read-only-root", f"{message}, so a writable emptyDir volume is mounted there")


def _read_only_root(draft: Draft, role: Role) -> Keys | None:
    """The webhook replaces the template's whole context with the role's."""
    main = pods.spark_container(draft, role)
    holder = main.keys if main and draft.get(role, "securityContext") is None else (role,)
    keys = (*holder, "securityContext", "readOnlyRootFilesystem")
    return keys if draft.get(*keys) else None
