"""A job's settings for another store leave the stack's bucket, and so its event log, alone."""

import pytest

from sparkeks.model.runtime import RUNTIMES

STORE = "fs.s3a.endpoint: 'http://127.0.0.1:5001', fs.s3a.path.style.access: 'true'"
KEYS = "fs.s3a.access.key: THEIRS, fs.s3a.secret.key: secret"
VARIABLES = "{name: AWS_ACCESS_KEY_ID, value: THEIRS}, {name: AWS_SECRET_ACCESS_KEY, value: secret}"
COMET = "metadata: {annotations: {sparkeks/engine: comet}}"
PLACES = {
    "code": "",
    "settings": f"hadoopConf: {{{STORE}, {KEYS}}}",
    "variables": f"hadoopConf: {{{STORE}}}, driver: {{env: [{VARIABLES}]}}",
    "comet": f"hadoopConf: {{{STORE}, {KEYS}}}, {COMET}",
}
RUNS = [
    *((line, place) for line in RUNTIMES for place in ("code", "settings")),
    *((line, place) for line in ("4.1", "4.0") for place in ("variables", "comet")),
]


@pytest.mark.parametrize(("line", "place"), RUNS)
def test_rows_are_copied_between_the_stacks_bucket_and_another_store(run_job, line, place):
    assert run_job(line, "own_store", PLACES[place]) == {"s3a": 10, "s3": 10}
