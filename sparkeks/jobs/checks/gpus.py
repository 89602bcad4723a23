"""GPU requests, and isolation between executors."""

import re

from sparkeks import features
from sparkeks.base import names
from sparkeks.base.amounts import counted
from sparkeks.base.rules import rule
from sparkeks.jobs.complete import gpu, models
from sparkeks.jobs.placement.place import Placement, placement_check
from sparkeks.model import image
from sparkeks.spec import dependencies, pods, requirements
from sparkeks.spec.checks import check, sized_check
from sparkeks.spec.gpu_wishes import tasks_per_gpu
from sparkeks.spec.images import image_of
from sparkeks.spec.job import Keys, dotted
from sparkeks.spec.view import GPU_STAGES_ANNOTATION, ROLES, TASKS_PER_GPU_ANNOTATION, JobView
from sparkeks.spec.volumes import volumes

# The container runtime grants the GPUs that are named by mounts under this path.
_DEVICE_MOUNTS = "/var/run/nvidia-container-devices"
_LIBRARIES = ("torch", "tensorflow", "jax", "xgboost", "transformers", "cupy", "onnxruntime")


@rule("unknown-resource", "A pod asks for a resource that no node offers, such as another vendor's GPU")
@check
def resource_names(job: JobView) -> None:
    for role in ROLES:
        asked: list[tuple[Keys, str]] = []
        if (name := job.get(role, "gpu", "name")) is not None:
            asked.append(((role, "gpu", "name"), name))
        for part in pods.containers(job, role):
            asked += [((*part.keys, "resources"), name) for name, amount in pods.requested(part.tree).items() if amount]
        for rest, setting in job.prefixed(f"spark.{role}.resource."):
            name, _, key = rest.rpartition(".")
            vendor = job.setting(f"spark.{role}.resource.{name}.vendor")
            if key == "amount" and (vendor or name != "gpu"):
                asked.append((vendor.keys, f"{vendor.value.strip()}/{name}") if vendor else (setting.keys, name))
        for keys, name in asked:
            if name == names.GPU or (name in pods.NODE_RESOURCES and keys[-1] == "resources"):
                continue
            if "mig-" in name:
                fix = f"MIG nodes offer slices as {names.GPU}: ask for that, and select {names.CLASS_LABEL}: mig"
            elif name.endswith(".shared"):
                fix = (
                    f"time slices are offered as {names.GPU}: ask for that, and select {names.CLASS_LABEL}: shared-gpu"
                )
            else:
                fix = f"ask for {names.GPU}; in Spark's settings that is the resource gpu with the vendor {gpu.VENDOR}"
            job.error(keys, "unknown-resource", f"no node offers the resource `{name}`", fix)


@rule("driver-gpu", "The driver asks for a GPU")
@rule("no-gpu", "A job has GPU settings but asks for no GPU, or a GPU pool lists a family without GPUs")
@sized_check
def requests(job: JobView) -> None:
    for asked in pods.gpu_requests(job, "driver"):
        message = "the driver asks for a GPU, but runs no tasks and stays on a CPU node"
        job.error(asked.keys, "driver-gpu", message, f"remove {dotted(asked.keys)}")
    asked_for = pods.gpu_requests(job, "executor")
    if asked_for and job.text("spark.executor.resource.gpu.amount").strip("0") == "":
        message = f"spark.executor.resource.gpu.amount is 0, but {dotted(asked_for[0].keys)} asks for a GPU"
        job.error(job.where("spark.executor.resource.gpu.amount"), "conflict", message, "remove one of them")
    for other in asked_for[1:]:
        if other.value != (first := asked_for[0]).value:
            message = f"{dotted(other.keys)} asks for {other.value} GPUs, but {dotted(first.keys)} for {first.value}"
            job.error(other.keys, "conflict", message, "keep one of them")
    for role in ROLES:
        for _, setting in job.prefixed(f"spark.{role}.resource.gpu."):
            if not job.setting(f"spark.{role}.resource.gpu.amount"):
                message = f"{dotted(setting.keys)} is set, but the {role} asks for no GPU, and Spark would not start"
                fix = f"add {pods.ASK_FOR_GPU}, or remove it" if role == "executor" else "remove it"
                job.error(setting.keys, "no-gpu", message, fix)
    if not asked_for and float(job.text(pods.TASK_SHARE, "0")):
        message = f"tasks ask for a GPU in {pods.TASK_SHARE}, but executors have none"
        job.error(job.where(pods.TASK_SHARE), "no-gpu", message, f"add {pods.ASK_FOR_GPU}, or remove it")


@rule("discovery", "The discovery script may be missing, or does not check isolation")
@check
def discovery(job: JobView) -> None:
    script, gpus = job.setting("spark.executor.resource.gpu.discoveryScript"), pods.gpus(job, "executor")
    if not script or not gpus:
        return
    used = image_of(job, "executor")
    shipped = {file.name for file in dependencies.files(job.spec, job.written.directory, "files")}
    if not script.value.startswith("/") and script.value.removeprefix("./") not in shipped:
        message = f"the discovery script {script.value} is not an absolute path in the image"
        job.error(script.keys, "discovery", message, f"remove the setting, or write {image.DISCOVERY_SCRIPT}")
    elif used.ours and script.value != image.DISCOVERY_SCRIPT:
        message = f"{script.value} may be missing, and would not stop an executor that sees other executors' GPUs"
        job.warn(script.keys, "discovery", message, f"remove the setting to use {image.DISCOVERY_SCRIPT}")
    elif not used.ours and script.value == gpu.SPARKS_OWN_SCRIPT:
        message = (
            f"{used.reference} must contain {script.value}, which does not check that an executor sees only its own GPU"
        )
        job.warn(used.keys, "discovery", message, "build on the stack's GPU image, and name its discovery script")
    for name, setting in pods.environment(job, "executor"):
        if name == image.EXPECTED_GPUS_VARIABLE and setting.value != str(gpus):
            message = f"{name} is {setting.value}, but the executor asks for {counted(gpus, 'GPU')}"
            job.error(setting.keys, "gpu-isolation", message, "remove it")


@rule("gpu-isolation", "The job bypasses the device plugin, for example with `NVIDIA_VISIBLE_DEVICES`")
@check
def isolation(job: JobView) -> None:
    for role in ROLES:
        has_gpu = pods.gpus(job, role) > 0
        for name, setting in pods.environment(job, role):
            if name == "NVIDIA_VISIBLE_DEVICES" and (has_gpu or setting.value not in ("void", "none")):
                message = f"{name} overrides the device plugin's choice, so pods could use each other's GPUs"
                fix = f"remove {name}, since each pod sees the GPUs that it asks for"
                job.error(setting.keys, "gpu-isolation", message, fix)
            elif name == "CUDA_VISIBLE_DEVICES" and has_gpu and setting.value != "0":
                message = f"{name} can hide the executor's GPU, which is always device 0 in its container"
                job.warn(setting.keys, "gpu-isolation", message, f"remove {name}")
        paths = [(volume.keys, volume.mount_path) for volume in volumes(job, role)]
        for container in pods.containers(job, role):
            paths += [(m.keys, m.tree["mountPath"]) for m in pods.parts(job, *container.keys, "volumeMounts")]
        granted = [keys for keys, path in paths if path.startswith(_DEVICE_MOUNTS)][-1:]
        granted += [s.keys for key, s in pods.pod_metadata(job, role, "annotations") if key.startswith("cdi.k8s.io/")]
        for keys in granted:
            message = f"{dotted(keys)} would take GPUs that the scheduler has not given to the pod"
            job.error(keys, "gpu-isolation", message, f"remove it, and use {pods.ASK_FOR_GPU}")


@rule("task-share", "Spark refuses the tasks' GPU share, or it leaves cores idle")
@rule("tasks-per-gpu", "Many tasks would run at once on a GPU that the job's own code uses")
@sized_check
def task_share(job: JobView) -> None:
    gpus, slots = pods.gpus(job, "executor"), pods.task_slots(job)
    setting = job.setting(pods.TASK_SHARE)
    if not gpus or not setting or not (share := float(setting.value)):
        return
    own_code, each, running = models.runs_own_code(job), tasks_per_gpu(job), models.tasks_with_share(gpus, share)
    fix = f"write {gpu.task_share(gpus * each if each else gpus if own_code else slots, gpus)}"
    if share > gpus:
        message = f"{setting}, but an executor has {counted(gpus, 'GPU')}"
        job.error(setting.keys, "task-share", message, fix)
    elif share > 0.5 and share % 1:
        job.error(setting.keys, "task-share", f"{setting}, but must be at most 0.5, or a whole number", fix)
    elif each and min(running, slots) != gpus * each:
        at = ("metadata", "annotations", TASKS_PER_GPU_ANNOTATION)
        if running == gpus * each:
            message = f"an executor has cores for only {counted(slots, 'task')}, not for {each} on each GPU"
            job.warn(at, "task-share", message, f"give it {running * job.whole('spark.task.cpus', 1)} cores")
        else:
            job.error(setting.keys, "conflict", f"{setting}, but {TASKS_PER_GPU_ANNOTATION} is {each}", "remove it")
    elif each or (own_code and share >= 1):
        return
    elif own_code and min(running, slots) > gpus and not models.applies(job):
        message = f"{min(running, slots)} tasks will run at once on {counted(gpus, 'GPU')}, and share its memory"
        fix = f'for one task on each GPU, use --engine spark or the annotation {TASKS_PER_GPU_ANNOTATION}: "1"'
        fix += f", and remove {pods.TASK_SHARE}" if job.given(pods.TASK_SHARE) else ""
        job.warn(setting.keys if job.given(pods.TASK_SHARE) else ("executor", "gpu"), "tasks-per-gpu", message, fix)
    elif not own_code and running < slots:
        message = f"{setting}, so an executor uses only {running} of its {slots} task slots"
        job.warn(setting.keys, "task-share", message, fix)


@rule("shuffle-migration", "Executors on spot nodes have a shuffle manager that cannot migrate their data")
@placement_check
def shuffle_migration(job: JobView, placement: Placement) -> None:
    if not ((engine := features.gpu_engine(job)) and gpu.needs_migration(job, placement.market)):
        return
    for key, value in engine.migration.items():
        if (setting := job.setting(key)) and value not in setting.value.lower():
            message = f"{setting}, which cannot hand shuffle data to other executors"
            if job.dynamic and not job.flag("spark.dynamicAllocation.shuffleTracking.enabled", True):
                job.error(setting.keys, "allocation", f"{message}, and shuffle tracking is off", "remove it")
            else:
                fix = "remove it, or keep the executors on on-demand nodes"
                message += ", so a reclaimed spot node's is computed again"
                job.warn(setting.keys, "shuffle-migration", message, fix)


@rule("gpu-libraries", "The job imports a machine learning library that its image lacks, or whose GPU an engine takes")
@check
def libraries(job: JobView) -> None:
    """Check the machine learning libraries that the main file of a job with GPUs imports."""
    built, main = image_of(job, "executor").built, dependencies.main_file(job.spec, job.written.directory)
    if not (main and job.is_python and pods.gpus(job, "executor")):
        return
    script = image.files().get(main.path_in_image) if main.scheme == "local" else main.path
    text = script.read_bytes().decode(errors="replace") if script and script.is_file() else ""
    modules = set(re.findall(r"^(?:import|from) +(\w+)", text, re.MULTILINE))
    imported = [name for name in _LIBRARIES if name in modules]
    if imported and (engine := features.gpu_engine(job)):
        message = f"the job imports {imported[0]}, but the engine {engine.name} takes nearly all of the GPU's memory"
        job.warn((dependencies.MAIN,), "gpu-libraries", message, "use --engine spark to leave the GPU to your code")
    if not built or requirements.sources(job.written):
        return
    # Only a warning, since another package may have brought it along.
    if missing := [name for name in imported if not any(name in each for each in built.package_names)]:
        message = f"the job imports {' and '.join(missing)}, which the stack's image is not known to have"
        fix = "ask an admin to list it in image.gpuPythonPackages, or bring it with --requirements"
        job.warn((dependencies.MAIN,), "gpu-libraries", message, fix)


@rule("gpu-stages", "A job with GPU stages gives every executor a GPU, or turns off dynamic allocation")
@check
def stages(job: JobView) -> None:
    if not job.stage_class:
        return
    at = ("metadata", "annotations", GPU_STAGES_ANNOTATION)
    # A feature of the GPU image has its own reason against stages, and its own fix.
    needs_gpus = any(feature.image == "gpu" for feature in features.used_by(job))
    if (asked := pods.gpu_requests(job, "executor")) and not needs_gpus:
        message = f"{dotted(asked[0].keys)} gives a GPU to every executor, those of the CPU stages too"
        job.error(asked[0].keys, "gpu-stages", message, "remove it: the stage's profile asks for its own GPU")
    if not job.dynamic:
        message = "a stage can start its own executors only with dynamic allocation, which the job turns off"
        job.error(at, "gpu-stages", message, "set dynamicAllocation.enabled: true")
