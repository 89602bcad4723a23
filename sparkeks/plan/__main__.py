"""For `run.program`: plans the project in the working folder, and pickles the stack that it builds, or the error."""

import io
import pickle
import sys
from pathlib import Path
from typing import Any

from sparkeks.base.findings import UserError
from sparkeks.plan.engine import plan_program


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Store a program's subclass of one of our classes as ours, since the reader cannot import the program."""
        ours = [kind for kind in type(value).__mro__ if kind.__module__.startswith("sparkeks.")]
        if ours and ours[0] is not type(value) and not isinstance(value, Exception):
            return object.__new__, (ours[0],), value.__getstate__()
        return NotImplemented


if __name__ == "__main__":
    name, file = sys.argv[1:]
    try:
        result: object = plan_program(Path.cwd(), name).stack
    except UserError as error:
        result = error
    pickled = io.BytesIO()
    _Pickler(pickled).dump(result)
    Path(file).write_bytes(pickled.getvalue())
