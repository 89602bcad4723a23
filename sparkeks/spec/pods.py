"""The pods that a job becomes: what Spark builds from the template and its settings, and the webhook adds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sparkeks.base import names
from sparkeks.base.sizes import MIB, Resources, parse_quantity, quantity_millicores
from sparkeks.spec.draft import Draft
from sparkeks.spec.job import Keys, Tree, branch, dig
from sparkeks.spec.view import ROLES, JobView, Role, Setting

DEFAULT_EXECUTORS = 2
MIN_OVERHEAD_MIB = 384
ASK_FOR_GPU = f"executor.gpu: {{name: {names.GPU}, quantity: 1}}"
TASK_SHARE = "spark.task.resource.gpu.amount"
SCRATCH_PREFIX = "spark-local-dir-"
NODE_RESOURCES = ("cpu", "memory", "ephemeral-storage", names.GPU)

Amounts = dict[str, Decimal]


@dataclass(frozen=True)
class PodSet:
    """The pods of one role: how many the job starts with, and what each requests in all."""

    count: int
    cpu_millicores: int
    memory_mib: int
    gpus: int = 0
    disk_mib: int = 0

    @property
    def request(self) -> Resources:
        return Resources(self.cpu_millicores, self.memory_mib, self.gpus, self.disk_mib, pods=1)


@dataclass(frozen=True)
class Part:
    """A mapping in the job, such as a container, and its keys."""

    keys: Keys
    tree: Mapping[str, Any]


def parts(job: JobView, *keys: str | int) -> list[Part]:
    return [Part((*keys, index), item) for index, item in enumerate(job.get(*keys) or ())]


def container_name(role: Role) -> str:
    return f"spark-kubernetes-{role}"


def template_spec(draft: Draft, role: Role) -> Tree:
    """Return the spec of the pod's template, which is created with Spark's container if the job has none."""
    spec = branch(draft.spec, role, "template", "spec")
    spec.setdefault("containers", [{"name": container_name(role)}])
    return spec


def spark_container(job: JobView, role: Role) -> Part | None:
    """Return the template's container that Spark takes over: the one of its name, else the first."""
    containers = parts(job, role, "template", "spec", "containers")
    named = [part for part in containers if part.tree["name"] == container_name(role)]
    return next(iter(named or containers), None)


def sidecars(job: JobView, role: Role) -> list[Part]:
    main = spark_container(job, role)
    return [part for part in _merged(job, role, "containers", "sidecars") if not main or part.keys != main.keys]


def init_containers(job: JobView, role: Role) -> list[Part]:
    return _merged(job, role, "initContainers", "initContainers")


def _merged(job: JobView, role: Role, in_template: str, in_role: str) -> list[Part]:
    """Join both lists of containers. The webhook skips one whose name and image the pod already has."""
    merged = parts(job, role, "template", "spec", in_template)
    seen = {(part.tree["name"], part.tree.get("image")) for part in merged}
    for part in parts(job, role, in_role):
        if (identity := (part.tree["name"], part.tree.get("image"))) not in seen:
            seen.add(identity)
            merged.append(part)
    return merged


def containers(job: JobView, role: Role) -> list[Part]:
    """Return every container. The role's own section counts as one, since it has the fields of Spark's container."""
    main = spark_container(job, role)
    own = [Part((role,), job.spec[role]), *([main] if main else [])]
    return [*own, *sidecars(job, role), *init_containers(job, role)]


def exporter_roles(job: JobView) -> list[Role]:
    """Return the roles to whose Java options the operator adds Prometheus's JMX exporter."""
    exposed = (role for role in ROLES if job.get("monitoring", f"expose{role.title()}Metrics"))
    return list(exposed) if job.get("monitoring", "prometheus") else []


def own_environment(job: JobView, role: Role) -> list[tuple[str, Setting]]:
    """Return the variables that the job sets in Spark's own container."""
    others = {part.keys for part in (*sidecars(job, role), *init_containers(job, role))}
    return [(name, setting) for name, setting in environment(job, role) if setting.keys[:-2] not in others]


def variable_key(role: Role, name: str) -> str:
    """Return the Spark setting for a variable of that role's container."""
    return f"spark.kubernetes.driverEnv.{name}" if role == "driver" else f"spark.executorEnv.{name}"


def variable(job: JobView, role: Role, name: str) -> list[Setting]:
    """Return each place where the job sets it, with the keys of its text."""
    found = (setting for key, setting in environment(job, role) if key == name)
    return [Setting((*each.keys, "value"), each.value) if isinstance(each.keys[-1], int) else each for each in found]


def environment(job: JobView, role: Role) -> Iterator[tuple[str, Setting]]:
    """Yield each variable that the job sets in any container of the pod."""
    yield from job.prefixed(variable_key(role, ""))
    yield from job.prefixed(f"spark.kubernetes.{role}.secretKeyRef.")
    yield from job.entries(role, "envVars")
    yield from job.entries(role, "envSecretKeyRefs")
    for container in containers(job, role):
        for variable in parts(job, *container.keys, "env"):
            yield variable.tree["name"], Setting(variable.keys, variable.tree.get("value", ""))


def pod_metadata(job: JobView, role: Role, kind: str) -> Iterator[tuple[str, Setting]]:
    """Yield the pod's labels or annotations, from every place that gives them; later ones win."""
    yield from job.entries(role, "template", "metadata", kind)
    yield from job.prefixed(f"spark.kubernetes.{role}.{kind.removesuffix('s')}.")
    if kind == "labels":
        for key, value in job.metadata.get("labels", {}).items():
            yield key, Setting(("metadata", "labels", key), value)
    yield from job.entries(role, kind)


def requested(container: Mapping[str, Any]) -> Amounts:
    """Return a container's requests. Kubernetes takes a limit as the request where none is given."""
    given = (dig(container, "resources", "limits") or {}) | (dig(container, "resources", "requests") or {})
    return {name: parse_quantity(amount) for name, amount in given.items()}


def gpu_requests(job: JobView, role: Role) -> list[Setting]:
    """Return every place that asks for GPUs for Spark's own container, the one that counts first."""
    asked = []
    if (gpu := job.get(role, "gpu")) and gpu["quantity"] > 0:
        asked.append(Setting((role, "gpu"), str(gpu["quantity"])))
    if (amount := job.setting(f"spark.{role}.resource.gpu.amount")) and int(amount.value) > 0:
        asked.append(Setting(amount.keys, str(int(amount.value))))
    if (main := spark_container(job, role)) and (count := requested(main.tree).get(names.GPU)):
        asked.append(Setting((*main.keys, "resources"), str(math.ceil(count))))
    return asked


def gpus(job: JobView, role: Role) -> int:
    return next((int(request.value) for request in gpu_requests(job, role)), 0)


def cores(job: JobView, role: Role) -> int:
    return job.whole(f"spark.{role}.cores", 1)


def spark_millicores(job: JobView, role: Role) -> int:
    return quantity_millicores(job.text(f"spark.kubernetes.{role}.request.cores") or cores(job, role))


def cpu_limits(job: JobView, role: Role) -> list[Setting]:
    """Return every place that limits the CPU of Spark's own container, the one that counts first."""
    main = spark_container(job, role)
    in_template = job.given_at((*main.keys, "resources", "limits", "cpu")) if main else []
    return job.spellings(f"spark.kubernetes.{role}.limit.cores") + in_template


def heap_mib(job: JobView, role: Role) -> int:
    return job.mib(f"spark.{role}.memory", 1024)


def overhead_mib(job: JobView, role: Role, heap: int) -> int:
    factor = job.text(f"spark.{role}.memoryOverheadFactor") or job.text("spark.kubernetes.memoryOverheadFactor")
    share = int(float(factor or (0.1 if job.is_jvm else 0.4)) * heap)
    least = job.mib(f"spark.{role}.minMemoryOverhead", MIN_OVERHEAD_MIB)
    return job.mib(f"spark.{role}.memoryOverhead", max(share, least))


def sets_overhead(job: JobView) -> bool:
    """Return whether the job has chosen its executors' overhead."""
    keys = ("executor.memoryOverhead", "executor.memoryOverheadFactor", "kubernetes.memoryOverheadFactor")
    return any(job.setting(f"spark.{key}") for key in keys)


def extra_mib(job: JobView, role: Role) -> int:
    """Return what Spark adds to an executor besides heap and overhead."""
    if role == "driver":
        return 0
    off_heap = job.mib("spark.memory.offHeap.size", unit="b") if job.flag("spark.memory.offHeap.enabled") else 0
    return off_heap + (job.mib("spark.executor.pyspark.memory") if job.is_python else 0)


def spark_memory_mib(job: JobView, role: Role) -> int:
    heap = heap_mib(job, role)
    return heap + overhead_mib(job, role, heap) + extra_mib(job, role)


def initial_executors(job: JobView) -> int:
    if not job.dynamic:
        return job.whole("spark.executor.instances", DEFAULT_EXECUTORS)
    # The operator overlooks dynamic allocation that only sparkConf turns on, and sets one instance.
    instances = job.whole("spark.executor.instances", 0 if job.get("dynamicAllocation", "enabled") else 1)
    return max(instances, *(job.whole(f"spark.dynamicAllocation.{key}Executors", 0) for key in ("min", "initial")))


def task_slots(job: JobView) -> int:
    return max(1, cores(job, "executor") // job.whole("spark.task.cpus", 1))


def pod(job: JobView, role: Role) -> PodSet:
    count = 1 if role == "driver" else initial_executors(job)
    return pod_around(job, role, count, spark_millicores(job, role), spark_memory_mib(job, role))


def stage_pod(job: JobView) -> PodSet:
    """Return an executor of `sparkeks_job.gpu_profile`, which lacks the template's resources and coreRequest."""
    own = _amounts(cores(job, "executor") * 1000, spark_memory_mib(job, "executor"), 1)
    return _whole_pod(job, "executor", 1, own)


def pod_around(job: JobView, role: Role, count: int, millicores: int, memory_mib: int) -> PodSet:
    """Return the pod whose Spark container has that size. Of the template's requests, Spark keeps the others."""
    main = spark_container(job, role)
    own = (requested(main.tree) if main else {}) | _amounts(millicores, memory_mib, gpus(job, role))
    return _whole_pod(job, role, count, own)


def _amounts(millicores: int, memory_mib: int, gpus: int) -> Amounts:
    return {"cpu": Decimal(millicores) / 1000, "memory": Decimal(memory_mib * MIB), names.GPU: Decimal(gpus)}


def _whole_pod(job: JobView, role: Role, count: int, own: Amounts) -> PodSet:
    running = [own, *(requested(part.tree) for part in sidecars(job, role))]
    starting = [(requested(part.tree), part.tree.get("restartPolicy")) for part in init_containers(job, role)]
    pod_level = requested(job.get(role, "template", "spec") or {})

    def total(name: str) -> Decimal:
        """An init container runs alone, but beside the earlier ones that keep running."""
        kept = peak = Decimal(0)
        for amounts, restart in starting:
            peak = max(peak, kept + amounts.get(name, 0))
            kept += amounts.get(name, 0) if restart == "Always" else 0
        return max(peak, kept + sum(amounts.get(name, 0) for amounts in running), pod_level.get(name, Decimal(0)))

    cpu, memory, disk, devices = map(total, NODE_RESOURCES)
    return PodSet(count, math.ceil(cpu * 1000), math.ceil(memory / MIB), math.ceil(devices), math.ceil(disk / MIB))
