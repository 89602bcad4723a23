"""Seeded runs over jobs put together at random."""

import copy
import random

import jsonschema
import pytest
import yaml

from sparkeks.base.sizes import parse_quantity
from sparkeks.jobs.load.fields import NEWER_THAN_THE_OPERATOR, is_shape, shape
from sparkeks.jobs.review import review
from tests.jobs.support import GPU, RAPIDS, STAGES, affinity, conf, in_template, job_of, manifest, spec_of, task_groups
from tests.jobs.test_refusals import ERRORS, SOUND, WARNINGS

MIB = 2**20


def random_job(rng):
    """A job, and its executor's whole request as worked out here."""
    cores, heap, count = rng.randint(1, 7), rng.randint(600, 20_000), rng.randint(1, 8)
    sizes = {"cores": cores, "memory": rng.choice([f"{heap}m", f"{heap}Mi", f"{heap}M"]), "instances": count}
    patches = ["executor: null"]
    patches += [{"executor": {k: v}} if rng.random() < 0.6 else conf(**{f"executor_{k}": v}) for k, v in sizes.items()]
    want = {"cpu": cores * 1000, "memory": (heap + max(384, int(heap * 0.4))) * MIB}

    def sometimes(*more):
        if chosen := rng.random() < 0.3:
            patches.extend(more)
        return chosen

    if sometimes(conf(executor_memoryOverhead="7g")):
        want["memory"] = (heap + 7168) * MIB
        if sometimes(RAPIDS):
            want["nvidia.com/gpu"] = 1
    elif sometimes(rng.choice([GPU, conf(executor_resource_gpu_amount=1)])):
        want["nvidia.com/gpu"] = 1
    else:
        sometimes(STAGES)
    if sometimes("executor: {coreRequest: 700m}"):
        want["cpu"] = 700
    if sometimes(conf(executor_pyspark_memory="300m")):
        want["memory"] += 300 * MIB
    if sometimes("executor: {sidecars: [{name: a, image: b, resources: {requests: {cpu: 50m, memory: 100M}}}]}"):
        want["cpu"], want["memory"] = want["cpu"] + 50, want["memory"] + 10**8
    if sometimes(in_template("resources: {limits: {ephemeral-storage: 15G}}")):
        want["ephemeral-storage"] = 15 * 10**9
    sometimes("nodeSelector: {kubernetes.io/arch: amd64}")
    sometimes(affinity("{key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ['5']}"))
    sometimes("batchScheduler: yunikorn")
    sometimes("image: r.test/own")
    sometimes("schedule: '@daily'")
    sometimes("driver: null")
    sometimes("arguments: ['${sparkeks.data}', 1.0]")
    sometimes("dynamicAllocation: {enabled: true, maxExecutors: 8}")
    return manifest(f"metadata: {{name: job-{rng.randrange(1000)}}}", *patches), count, want


@pytest.fixture(scope="module")
def completed(platforms, deployed):
    rng = random.Random(3)
    jobs = [(rng.choice([deployed, platforms["autoscaler"]]), *random_job(rng)) for _ in range(100)]
    return [(platform, review(job_of(data), platform), count, want) for platform, data, count, want in jobs]


def test_every_placeholder_covers_its_pod(completed):
    for _, result, count, want in completed:
        assert result.ok, result.findings
        group, executor = task_groups(result)["executor"], spec_of(result)["executor"]
        reserved = {name: parse_quantity(amount) for name, amount in group["minResource"].items()}
        reserved["cpu"] *= 1000
        assert reserved.keys() == want.keys()
        assert all(0 <= reserved[name] - want[name] < (MIB if want[name] > MIB else 1) for name in want)
        assert group["minMember"] == count
        for key in ("nodeSelector", "tolerations"):
            assert group.get(key) == executor.get(key)
        assert group.get("affinity", {}).get("nodeAffinity") == executor.get("affinity", {}).get("nodeAffinity")


def test_rendering_twice_changes_nothing(completed, platforms, deployed):
    firsts = [(platform, result) for platform, result, _, _ in completed]
    for patches in (*SOUND, *(row[2:] for row in WARNINGS)):
        firsts += [(p, review(job_of(manifest(*patches)), p)) for p in (deployed, platforms["autoscaler"])]
    for platform, first in firsts:
        if first.ok:
            second = review(job_of(first.manifest), platform)
            assert second.ok
            assert repr(second.manifest) == repr(first.manifest)
            assert second.as_json() == first.as_json()


def test_the_job_itself_is_left_as_it_was(dev):
    job = job_of(manifest(RAPIDS, "nodeSelector: {kubernetes.io/os: linux}"))
    before = copy.deepcopy(job.manifest)
    review(job, dev)
    assert job.manifest == before


def leaves(tree, keys=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from leaves(value, (*keys, key))


JUNK = [
    None,
    "",
    " ",
    "x",
    "-1",
    -1,
    0,
    1.5,
    10**12,
    "9" * 400,
    "1e99",
    "²",
    "nan",
    True,
    [],
    [None],
    [[]],
    {},
    {"a": None},
]


def test_damage_gives_findings_and_never_an_exception(platforms):
    rng = random.Random(5)
    sources = [manifest(*patches) for patches in (*SOUND, *(row[2:] for row in (*ERRORS, *WARNINGS)))]
    refused = 0
    for _ in range(400):
        data = copy.deepcopy(rng.choice(sources))
        tree, key = rng.choice([leaf for leaf in leaves(data) if leaf[1] != "kind"])
        tree[key] = rng.choice(JUNK)
        refused += not review(job_of(data), rng.choice(list(platforms.values()))).ok
    assert refused > 300


@pytest.fixture(scope="module")
def crds(upstream):
    def read(plural):
        file = upstream / "charts" / "spark-operator" / "crds" / f"sparkoperator.k8s.io_{plural}.yaml"
        loaded = yaml.load(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return loaded["spec"]["versions"][0]["schema"]["openAPIV3Schema"]

    return {kind: read(f"{kind.lower()}s") for kind in ("SparkApplication", "ScheduledSparkApplication")}


def test_completed_jobs_are_valid_against_the_operators_crd(completed, crds):
    validators = {kind: jsonschema.Draft4Validator(schema) for kind, schema in crds.items()}
    for _, result, _, _ in completed:
        validators[result.manifest["kind"]].validate(result.manifest)


def test_our_fields_are_the_crds_fields(crds):
    scalars = {"string": ("text",), "integer": ("int",), "boolean": ("bool",), None: ("quantity", "port")}

    def compare(kind, schema, at):
        if kind.startswith(("[", "{")):
            compare(kind[1:-1], schema["items" if kind[0] == "[" else "additionalProperties"], at)
        elif is_shape(kind) and kind not in ("Metadata", "PodTemplate"):
            newer = NEWER_THAN_THE_OPERATOR.get(kind, set())
            assert shape(kind).keys() - newer == schema["properties"].keys(), (kind, at)
            for name, inner in schema["properties"].items():
                compare(shape(kind)[name].type, inner, f"{at}.{name}")
        elif "enum" in schema:
            assert set(kind.split("|")) == set(schema["enum"]), at
        elif schema.get("type") != "object":
            assert ("text" if "|" in kind else kind.partition(">")[0]) in scalars[schema.get("type")], at

    for kind, schema in crds.items():
        compare(kind, schema, kind)
