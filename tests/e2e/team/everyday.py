"""What `everyday_tables.py` must print, in pods and with `--local`."""

import json

from tests.e2e.steps import SCRIPTS, result

SCRIPT = SCRIPTS / "everyday_tables.py"


def check(done):
    found = json.loads(result(done))
    assert found == {
        "views": 6,
        "sql_on_paths": [15, 15, 15],
        "save_as_table": [7, True, False],
        "sql_on_tables": [3, True, False],
        "delta_by_path": [16, 15, ["id"]],
        "files_as_a_table": 6,
        "another_format": 15,
    }
