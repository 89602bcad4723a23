"""Follows each fix that can be followed mechanically. The finding must go, and no new error may come."""

import copy
import operator
import re

import pytest
import yaml

from sparkeks.base import names
from sparkeks.jobs.review import review
from sparkeks.spec.job import dig
from sparkeks.spec.spelling import likely
from tests.jobs.support import GPU, job_of, manifest, mounted, reviewed
from tests.jobs.test_foreign import ADAPTED
from tests.jobs.test_refusals import ERRORS, WARNINGS

OFFER = re.compile(
    r"(?:^|, or )(?:write it like|write|set it to|use at most|use|(?:rename|shorten) it, for example to) "
    r"((?:[^\s`]+(?:, | or ))*[^\s`]+?)(?:$|;|, or | executors| \()"
)
# Where a fix replaces only a part of the value, the message quotes that part.
PART = re.compile(r"\$\{[^}\s]*\}?|\$\(\w+\)|\$\w+|(?<=there is no plugin )\S+")


def places(tree, keys=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield (*keys, key)
        if isinstance(value, dict | list):
            yield from places(value, (*keys, key))


def edits(data, finding):
    """The job after each thing that the fix offers, made on the line that the finding names."""
    source = job_of(data).source
    here = [keys for keys in places(data) if source.line(keys) == finding.line]
    if not here or "so it has the default" in finding.message:
        return

    def edited(keys, change):
        after = copy.deepcopy(data)
        change(dig(after, *keys[:-1]), keys[-1])
        return after

    fix, deepest = finding.fix, here[-1]
    if re.match(r"remove (it|the setting|the annotation|the selector|`image`)\b ?($|[,;:]|to |from )", fix + " "):
        yield edited(here[0], lambda holder, key: holder.pop(key))
    if moved := re.fullmatch(r"move it (?:to|under) (sparkConf|hadoopConf|executor|driver|spec|deps)", fix):
        after = edited(deepest, lambda holder, key: holder.pop(key))
        home = after["spec"] if moved[1] == "spec" else after["spec"].setdefault(moved[1], {})
        home[deepest[-1]] = dig(data, *deepest)
        yield after
    if finding.code == "wrong-type" and (quoted := re.fullmatch(r"write (?:just the name: )?`(.+)`", fix)):
        value, at = yaml.safe_load(quoted[1]), here[0]
        changes = value if at[-1] == "cores" else {at[-1]: value}
        yield edited(at, lambda holder, _: [operator.setitem(holder, *change) for change in changes.items()])
    if finding.code in ("unknown-field", "unknown-setting", "not-loaded"):
        if named := re.fullmatch(r"write `?([\w./-]+)`?", fix):
            yield edited(deepest, lambda holder, key: holder.update({named[1]: holder.pop(key)}))
        return
    plain = re.sub(r" or (later|more)$", "", fix).replace('"', "")
    offered = OFFER.search(plain)
    # The others offer a part of an address, a version, a key or a type of volume.
    is_value = finding.code not in ("dependency", "jar-version", "s3-access", "scratch", "label")
    if offered and is_value and "support the type" not in finding.message and deepest[-1] != "key":
        old = dig(data, *deepest)
        for value in () if isinstance(old, dict | list) else re.split(r", | or ", offered[1]):
            part = PART.search(finding.message) if value.startswith(("$", "com.nvidia.spark.SQL")) else None
            new = str(old).replace(part[0], value) if part else value
            yield edited(deepest, lambda holder, key, new=new: operator.setitem(holder, key, new))


def found(platform, data):
    return review(job_of(data), platform, uploads=None).findings


def test_a_fix_that_is_followed_removes_its_finding_and_adds_no_error(released_dev):
    followed, failed = set(), []
    for code, _, *patches in (*ERRORS, *WARNINGS, *ADAPTED):
        if code == "size-limit":
            continue
        before = found(released_dev, data := manifest(*patches))
        errors = {each.code for each in before if each.severity == "error"}
        for finding in (each for each in before if each.code == code):
            for after in edits(data, finding):
                left = [
                    each
                    for each in found(released_dev, after)
                    if each.message == finding.message
                    or (each.severity == "error" and (each.code == code or each.code not in errors))
                ]
                followed.add(finding)
                failed += [f"{finding}\n  then: {each}" for each in left]
    assert not failed, "\n".join(failed)
    assert len(followed) > 80


def test_the_timeout_that_stands_for_a_deadline_reaches_the_dispatcher(dev):
    (finding,) = reviewed(dev, "activeDeadlineSeconds: 5400").findings
    annotation = re.search(r"`(sparkeks/.+?)`", finding.fix)[1]
    result = reviewed(dev, f"metadata: {{annotations: {{{annotation}}}}}")
    assert (result.findings, result.manifest["spec"]["driver"]["annotations"][names.TIMEOUT]) == ([], "5400s")


def test_the_settings_for_a_claim_in_each_pod_are_complete(dev):
    (finding,) = reviewed(dev, mounted("persistentVolumeClaim: {claimName: a}", "/data")).findings
    prefix = re.search(r"(spark\.\S+?\.)options", finding.fix)[1]
    settings = {prefix + key: value for key, value in re.findall(r"((?:options|mount)\.\w+): ([^\s;]+)", finding.fix)}
    assert len(settings) == 3
    assert reviewed(dev, {"sparkConf": settings}).ok


@pytest.mark.parametrize(
    ("role", "label", "more"),
    [
        ("driver", "node.kubernetes.io/instance-type", "driver: {cores: 6}"),
        ("executor", "node.kubernetes.io/instance-type", GPU),
        ("executor", "karpenter.sh/nodepool", "image: 'r.test/own:1-amd64'"),
        ("executor", "karpenter.k8s.aws/instance-family", "executor: {memory: 100g}"),
    ],
)
def test_every_node_that_is_suggested_can_run_the_pod(dev, role, label, more):
    def selecting(value):
        return reviewed(dev, more, {role: {"nodeSelector": {label: value}}})

    (fix,) = (finding.fix for finding in selecting("g4.large").findings if finding.severity == "error")
    suggested = re.split(r", | or ", re.match(r"use (.+?)(?: \(|;)", fix)[1])
    assert [value for value in suggested if not selecting(value).ok] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("Date", "date"), ("dtae", "date"), ("event_logs", "eventLogs"), ("dat", None), ("day", None), ("datetime", None)],
)
def test_only_a_slip_gets_a_suggestion(typed, meant):
    assert likely(typed, ["data", "date", "time", "eventLogs"]) == meant
