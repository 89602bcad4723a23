"""For `run.program`: plans the project in the working folder, and pickles the stack that it builds, or the error."""

import pickle
import sys
from pathlib import Path

from sparkeks.base.findings import UserError
from sparkeks.plan.engine import plan_program

if __name__ == "__main__":
    name, file = sys.argv[1:]
    try:
        result = pickle.dumps(plan_program(Path.cwd(), name).stack)
    except UserError as error:
        result = pickle.dumps(error)
    Path(file).write_bytes(result)
