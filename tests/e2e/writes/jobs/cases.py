"""What the jobs share. A job prints one line for each case, with its result or its error."""

import json
import re
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import boto3

DATA = sys.argv[1]
SCHEMES = ("s3a", "s3")


def on(scheme, address):
    return f"{scheme}://{address.partition('://')[2]}"


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except Exception as error:
        traceback.print_exc()
        return {"error": re.sub(r"\n\tat .*", "", str(error))}


def report(name, action, *arguments):
    print("\nCASE", json.dumps([name, outcome(action, *arguments)]), flush=True)


def together(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return [future.result() for future in [pool.submit(action) for action in actions]]


def keys(folder):
    """Every object under a folder, with the markers of folders."""
    address = urlsplit(folder)
    prefix = f"{address.path.strip('/')}/"
    listed = boto3.client("s3").list_objects_v2(Bucket=address.netloc, Prefix=prefix).get("Contents", [])
    return [each["Key"].removeprefix(prefix) for each in listed]


def put(address):
    boto3.client("s3").put_object(Bucket=urlsplit(address).netloc, Key=urlsplit(address).path[1:], Body=b"1\n")


def leftovers(folder):
    """What a write has left of its hidden folders."""
    return [key for key in keys(folder) if any(part.startswith(("_", ".")) for part in key.split("/")[:-1])]
