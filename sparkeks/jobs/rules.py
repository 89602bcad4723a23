"""The registry of every code that `check` reports. It generates docs/checks.md, and `--ignore` takes its codes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sparkeks.base.findings import Finding, Rule
from sparkeks.features import FEATURES
from sparkeks.spec.spelling import likely

SECTIONS: dict[str, Sequence[Rule]] = {
    "Any file": (
        Rule("unreadable", "The file is missing, or cannot be read"),
        Rule("encoding", "The file is not UTF-8 or UTF-16 text"),
        Rule("syntax", "The file is not valid YAML or JSON"),
        Rule("duplicate-key", "A mapping has the same key twice"),
        Rule("too-large", "The file exceeds the [input limits](jobs.md#files) on size"),
        Rule("too-deep", "The file exceeds the input limit on nesting"),
    ),
    "Stack files": (
        Rule("unknown-stack", "The project has no such stack"),
        Rule("unknown-key", "A stack or pool file has an unknown key"),
        Rule("missing-key", "A required key is missing"),
        Rule("invalid-value", "A value has the wrong type or format"),
        Rule("environment", "Settings come from an ESC environment, which only Pulumi can read"),
        Rule("private-api", "The Kubernetes API is private, so Pulumi must run where it can reach the VPC"),
        Rule("principal", "An administrator or a member is an identity that EKS cannot give access to"),
        Rule("user-data", "A node's user data is larger than EC2 allows"),
        Rule("clash", "An existing cluster already has something that the stack would create"),
        Rule("chart-values", "A Helm value would override one that the platform relies on"),
        Rule("unused", "A setting has no effect because of another setting"),
        Rule("region", "The AWS region is missing or malformed"),
        Rule("cluster-name", "The cluster name is not valid"),
        Rule("version", "The Kubernetes version is too old, or newer than the charts support"),
        Rule("floating-ami", "The AMI release is not pinned"),
        Rule("range", "AWS does not allow a CIDR range"),
        Rule("overlap", "Two CIDR ranges overlap"),
        Rule("addresses", "The node subnets are too small for the pools' limits"),
        Rule("unknown-instance-type", "The system nodes' instance type does not exist"),
        Rule("system-nodes", "The platform's own pods do not fit on the system nodes"),
        Rule("no-teams", "The stack has no team"),
        Rule("team-name", "A team's name is reserved for the platform"),
        Rule("quota", "A team's quota exceeds the pools' limits"),
        Rule("guaranteed", "A team's guarantee exceeds its quota, or all guarantees exceed the pools' limits"),
        Rule("partition", "A team's ARN or region is in a different AWS partition from the stack"),
        Rule("duplicate", "A grant or a database is listed twice"),
        Rule("database", "A database cannot be created as listed, or a grant does not name the one that it seems to"),
        Rule("secret", "A pattern grants every secret, or a secret's name ends like an ARN"),
        Rule("broad-policy", "A team's managed policy gives access to other teams' data"),
        Rule("member-roles", "The bucket policy is too small to list every member, so some teams must assume a role"),
        Rule("unknown-pool", "The stack configures a pool that has no pool file"),
        Rule("too-many-groups", "The pools need more node groups than EKS allows"),
        Rule("group-label", "A pool's label cannot be used on a node group"),
        Rule(
            "image",
            "An image setting would fail the build or has no effect, or the Spark version of your own image is unknown",
        ),
        Rule("unknown-chart", "Helm values are set for a chart that the stack does not have"),
        Rule("chart-mirror", "The chart mirror is not a folder, or lacks a chart"),
        Rule("ingress", "A public ingress has no public subnets"),
        Rule("public-ingress", "A public ingress has no certificate or no allow-list"),
        Rule("tag", "A tag is not valid, or its key is reserved"),
        Rule("catalogue", "The project's instance catalogue is damaged"),
    ),
    "Pool files": (
        Rule("pool-name", "The file's name is not a valid pool name"),
        Rule("ignored-file", "A file or folder in `nodepools/` is not read as a pool"),
        Rule("ami", "A pool with its own AMI has instance types of two architectures"),
        Rule("unknown-family", "The instance family does not exist"),
        Rule("unknown-size", "None of the pool's families has that size"),
        Rule("no-group-sizes", "The stack uses Cluster Autoscaler, but the pool lists no sizes"),
        Rule("no-nvme", "The pool asks for NVMe storage, but a family has no NVMe disk"),
        Rule("limit-too-low", "The limits are smaller than the pool's smallest node"),
        Rule("warm", "A pool's warm nodes do not match its instance types, exceed its limits, or cannot run the image"),
        Rule("reserved-label", "A label's key is reserved"),
        Rule("spot-driver", "The driver pool allows Spot instances"),
        Rule("gpu-in-cpu-pool", "A CPU pool has GPU instances or a GPU limit"),
        Rule("gpu-driver", "A family needs a newer NVIDIA driver than the AMI has"),
        Rule("no-mig", "A family does not support MIG"),
        Rule("mig-profile", "The MIG profile is missing, or a family does not support it"),
        Rule("mig-class", "A pool with a MIG profile is not of the class `mig`"),
    ),
    "A job's manifest": (
        Rule("no-job", "The file or folder contains no job"),
        Rule("kind", "`kind` or `apiVersion` is wrong"),
        Rule(
            "unknown-field",
            "A field does not exist in the operator's CRD or in a pod, or a `sparkeks/` annotation is misspelt",
        ),
        Rule("missing-field", "A required field is missing"),
        Rule("wrong-type", "A field's value has the wrong type"),
        Rule(
            "bad-value",
            "Spark or Kubernetes would refuse a value, such as a size without a unit, a heap under 450 MiB, or `-Xmx`",
        ),
        Rule(
            "placeholder",
            "A `${sparkeks...}` placeholder does not exist, or text such as `<S3_BUCKET>` was not filled in",
        ),
        Rule(
            "unexpanded",
            "A value refers to an environment variable in a form that [nothing expands](jobs.md#environment-variables)",
        ),
        Rule("name", "The name of a job, pod, port or generated volume is not valid, or two jobs have the same name"),
        Rule("label", "A label or an annotation is not valid"),
        Rule(
            "size-limit",
            "An argument, the annotations, a ConfigMap or the whole job exceeds a size limit of Kubernetes or Linux",
        ),
        Rule(
            "container",
            "A container is invalid or cannot start, or its probe keeps executors from finding the driver",
        ),
        Rule("sidecar", "A sidecar keeps running after Spark has ended, or an init container never exits"),
        Rule("schedule", "The cron schedule or its time zone is not valid"),
        Rule("mode", "The deploy mode is not `cluster`"),
        Rule("unknown-setting", "A Spark setting is misspelt, in the wrong case, or in the wrong section"),
        Rule("denied-setting", "The operator or the team's admission policy does not allow a setting"),
        Rule(
            "not-loaded",
            "Spark on Kubernetes never reads some configuration, such as `spark-defaults.conf` or a setting for YARN",
        ),
        Rule("conflict", "The job gives different values for the same thing in two places"),
        Rule("engine", "The job asks for two engines, or cannot use the stack's default engine"),
        Rule("ignored", "A field or a volume has no effect as it is written"),
        Rule("overridden", "A flag overrides a value in the file"),
        Rule("sql", "A SQL file is empty or has an unclosed quote, or a variable has a missing or unusable value"),
        Rule("table-format", "A SQL file creates a table without `USING iceberg`, and uses what only Iceberg can do"),
        Rule("requirements", "The job's Python packages cannot be read, resolved or downloaded"),
        Rule(
            "missing-object",
            "The job needs a Secret, ConfigMap, key, claim or service account that is not in its file or the cluster",
        ),
        Rule(
            "other-kinds",
            "`submit` does not create or change [another object in the file](jobs.md#other-objects-in-the-file)",
        ),
    ),
    "A job on the cluster": (
        Rule("unknown-team", "The namespace does not belong to a team"),
        Rule("queue", "The job names a queue other than its team's"),
        Rule(
            "scheduler", "The job would bypass YuniKorn, or names a priority class or runtime class that it cannot use"
        ),
        Rule("service-account", "The job names a service account other than its team's"),
        Rule("pod-security", "The Pod Security level `baseline` would refuse the pod"),
        Rule("read-only-root", "The root file system is read-only, and a folder that Spark writes to has no volume"),
        Rule("host-path", "A volume is a `hostPath`, which teams may not use"),
        Rule("no-pool", "No pool has the nodes that a pod selects, or a stack has no pool for drivers or executors"),
        Rule("taint", "A pod does not tolerate its pool's taint, or a pool lists a taint twice"),
        Rule(
            "fits-no-node", "The pod is larger than any node that it selects. The fix gives the nearest size that fits"
        ),
        Rule("over-quota", "The driver and its executors need more than the team's quota"),
        Rule("pool-limit", "The driver and its executors need more than the pools' limits allow"),
        Rule("limit", "A container's request is above its limit"),
        Rule("architecture", "An image or a package is not built for the nodes that would run it, or may not be"),
        Rule("driver-on-spot", "The driver could run on a spot node"),
        Rule("disruption", "The autoscaler may evict a pod while it runs"),
        Rule("zone", "The job's pods select different zones, or a stack names a zone that EKS cannot use"),
        Rule("task-groups", "The job's own gang settings are replaced, or a pod affinity prevents gang scheduling"),
        Rule("allocation", "Spark would refuse the number of executors or the dynamic allocation settings"),
        Rule("volume", "A volume is undefined or incomplete, or its mount path is taken or hides Spark's files"),
        Rule("scratch", "Scratch space is larger than the node's disk, or is in memory"),
        Rule("shared-claim", "Several pods mount a claim that is not known to be `ReadWriteMany`"),
    ),
    "Code and data": (
        Rule("main-file", "`type` does not match the main file, or a jar has no `mainClass`"),
        Rule("not-in-image", "The job names a path that its image does not contain, and that no volume provides"),
        Rule("java-agent", "A Java agent, such as the JMX exporter, is not in the container when Java starts"),
        Rule("local-file", "A file on this machine is missing, or must be uploaded"),
        Rule("dependency", "A dependency is not a single file, or spark-submit cannot read it"),
        Rule("duplicate-file", "Two dependencies have the same name"),
        Rule("packages", "A Maven package is malformed or is left out, or the operator cannot write its Ivy cache"),
        Rule("missing-class", "A setting names a class that the image does not have"),
        Rule(
            "spark-version", "`sparkVersion` is malformed or differs from the image's, or the stack does not offer it"
        ),
        Rule("jar-version", "A jar is built for another version of Spark, Scala, Hadoop or the AWS SDK"),
        Rule("local-output", "Tables, output or checkpoints would be written to a pod's own disk, and lost with it"),
    ),
    "GPUs": (
        Rule("unknown-resource", "A pod asks for a resource that no node offers, such as another vendor's GPU"),
        Rule("no-gpu", "A job has GPU settings but asks for no GPU, or a GPU pool lists a family without GPUs"),
        Rule("driver-gpu", "The driver asks for a GPU"),
        Rule("idle-gpu", "A CPU pod may start a GPU node, or a node has spare GPUs where smaller ones cost less"),
        Rule("gpu-isolation", "The job bypasses the device plugin, for example with `NVIDIA_VISIBLE_DEVICES`"),
        Rule("discovery", "The discovery script may be missing, or does not check isolation"),
        Rule("task-share", "Spark refuses the tasks' GPU share, or it leaves cores idle"),
        Rule("gpu-choice", "No node has the GPU model or the GPU memory that the job asks for"),
        Rule(
            "gpu-libraries",
            "The job imports a machine learning library that its image lacks, or whose GPU an engine takes",
        ),
        Rule("tasks-per-gpu", "Many tasks would run at once on a GPU that the job's own code uses"),
        Rule("time-slices", "A job or a pool uses time slices where they cannot work, such as with a SQL engine"),
        Rule(
            "reservation", "A capacity reservation ends soon, has ended, or does not fit its pool or the stack's zones"
        ),
        Rule("shuffle-migration", "Executors on spot nodes have a shuffle manager that cannot migrate their data"),
        Rule("mig", "The job could get either slices or whole GPUs, or asks for several slices"),
        Rule("gpu-stages", "A job with GPU stages gives every executor a GPU, or turns off dynamic allocation"),
    ),
    **{feature.name: feature.rules for feature in FEATURES if feature.rules},
}
CODES = frozenset(rule.code for rules in SECTIONS.values() for rule in rules)

_INTRODUCTION = """\
<!-- Generated from sparkeks/jobs/rules.py and the features by `make generated`. -->
# What `sparkeks check` finds

An **error** means that the job is certain to fail or is ambiguous, and the exit status is 1. A **warning** means that
the job probably does not do what you meant, or that `check` had to guess, as it must about an image of your own.
A **note** says what sparkeks changed or decided for you. A finding that a flag caused names the flag.

Each warning shows its code, and `--json` gives every finding's. To silence a warning or a note, pass `--ignore CODE` to
`check`, `render` or `submit`, or list codes in the job's annotation: `sparkeks/ignore: "s3-access, idle-gpu"`. An error
cannot be silenced.

`check` cannot see what the job's code computes, what an image of your own contains, which objects exist in the cluster,
or what other jobs are using. `submit` verifies the objects, and `sparkeks preflight` reads the account's EC2 quotas.
[Jobs](jobs.md#the-nodes-that-check-lists) explains how `check` predicts nodes.
"""


def suggestion(code: str) -> str:
    meant = likely(code, CODES)
    return f"did you mean {meant}?" if meant else "docs/checks.md lists the codes"


def unless_ignored(findings: Iterable[Finding], codes: Collection[str]) -> list[Finding]:
    kept = (each for each in findings if each.severity == "error" or each.code not in codes)
    return [
        replace(each, fix=f"{each.fix} (an error cannot be ignored)") if each.code in codes else each for each in kept
    ]


def reference() -> str:
    text = _INTRODUCTION
    for title, rules in SECTIONS.items():
        text += f"\n## {title}\n\n| Code | Finding |\n|---|---|\n"
        text += "".join(f"| `{rule.code}` | {rule.summary} |\n" for rule in rules)
    return text
