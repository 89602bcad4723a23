"""Runs several scripts in one driver, which saves starting pods for each. Usage: in_turn.py FOLDER MODULE...

Each script gets a folder of its own as its argument. One that fails prints its error as its result.
"""

import runpy
import sys

folder, *modules = sys.argv[1:]
for module in modules:
    sys.argv = [module, f"{folder}/{module}"]
    try:
        runpy.run_module(module, run_name="__main__")
    except Exception as error:
        print("RESULT", str(error).splitlines()[0])
