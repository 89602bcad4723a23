import subprocess
import sys

import pytest

from sparkeks.jobs.load.fields import is_shape, shape
from tests.jobs.support import codes, in_template, mounted, reviewed


def test_every_type_that_a_job_can_hold_is_known():
    seen, unread = set(), {"ScheduledSparkApplication", "SparkApplication"}
    while unread:
        seen.add(kind := unread.pop())
        inner = {field.type.strip("[]{}") for field in shape(kind).values()}
        unread |= set(filter(is_shape, inner)) - seen
        plain = {each.partition(">")[0] for each in inner if not is_shape(each) and "|" not in each}
        assert plain <= {"any", "bool", "int", "port", "quantity", "text"}, kind
    assert "DownwardAPIVolumeFile" in seen


@pytest.mark.parametrize(
    ("patch", "errors", "warnings"),
    [
        (mounted("projected: {sources: [{secret: {name: a}}]}", "/v"), [], []),
        (mounted("projected: {soucres: []}", "/v"), ["unknown-field"], []),
        (mounted("emptyDir: {sizeLimit: much}", "/v"), ["wrong-type"], []),
        ("executor: {lifecycle: {stopSignal: SIGINT}}", ["unknown-field"], []),
        (in_template("lifecycle: {stopSignal: SIGINT}"), [], ["unknown-field"]),
    ],
)
def test_a_part_of_a_pod_is_held_to_kubernetes_types(dev, patch, errors, warnings):
    result = reviewed(dev, patch)
    assert (codes(result, "error"), codes(result, "warning")) == (errors, warnings)


def test_a_plain_job_is_checked_without_importing_lightkube(root):
    code = (
        "import sys, sparkeks; print(sparkeks.Client('dev').check('examples/pi.yaml').ok, 'lightkube' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True).stdout.split() == [
        b"True",
        b"False",
    ]
