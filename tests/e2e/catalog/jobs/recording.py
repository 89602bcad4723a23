"""Records what each step of a script gave, in results.jsonl."""

import json
import re
from collections import Counter
from pathlib import Path

RESULTS = Path("results.jsonl")


def record(name, value):
    with RESULTS.open("a") as file:
        print(json.dumps([name, value], default=str), file=file)


def attempt(work, *arguments):
    """Return what the work returns, or the class and the message of its error."""
    try:
        return work(*arguments)
    except Exception as error:
        cause = getattr(error, "java_exception", None)
        message = cause.toString() if cause else str(error)
        condition = re.search(r"\[([A-Z][A-Z_]+[A-Z_.]*)\]", message)
        kind = cause.getClass().getSimpleName() if cause else type(error).__name__
        return {"error": condition[1] if condition else kind, "message": message[:1500]}


def case(work):
    record(work.__name__, attempt(work))


def files(spark, folder):
    """Count the files in each folder below this one. The names of data files are random, and so left out."""
    path = spark._jvm.org.apache.hadoop.fs.Path(folder)
    system = path.getFileSystem(spark._jsc.hadoopConfiguration())
    found = Counter()
    if system.exists(path):
        root, listing = system.makeQualified(path).toUri().getPath(), system.listFiles(path, True)
        while listing.hasNext():
            name = listing.next().getPath().toUri().getPath().removeprefix(root).lstrip("/")
            found[re.sub(r"part-[^/]*$", "part", name)] += 1
    return dict(found)
