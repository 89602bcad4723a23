"""The commands of docs/migrating.md, run as they are written."""

import os
import re
import subprocess
import sys

from sparkeks.base.yamlfile import dump_yaml
from tests.jobs.support import manifest

OLD = """
metadata: {namespace: analytics, labels: {queue: root.test}}, mainApplicationFile: 's3a://$S3_BUCKET/etl.py',
arguments: ['s3a://$S3_BUCKET/in']
"""


def test_the_commands_pass_without_a_warning(root, project):
    (project / "etl.py").write_text("print(1)")
    (project / "requirements.txt").write_text("requests")
    (project / "old.yaml").write_text(dump_yaml(manifest(OLD)))
    script = "".join(re.findall(r"```sh\n(.*?)```", (root / "docs/migrating.md").read_text(), re.DOTALL))
    prelude = 'set -e; sparkeks() { "$PYTHON" -m sparkeks "$1" -s dev "${@:2}"; }\n'
    env = os.environ | {"PYTHON": sys.executable}
    result = subprocess.run(["bash", "-c", prelude + script], cwd=project, env=env, capture_output=True, text=True)
    assert (result.stdout + result.stderr).count("0 errors, 0 warnings") == 4, result
