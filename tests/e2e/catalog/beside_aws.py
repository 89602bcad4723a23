"""Runs a command beside the emulated S3 and Glue, in the caller's private network.

Usage: beside_aws.py SETUP COMMAND..., where SETUP is JSON with the bucket, its folders, the databases' locations and
the emulator's options.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path

import boto3
from werkzeug.serving import make_server
from werkzeug.wrappers import Response

CREDENTIALS = {"AccessKeyId": "POD", "SecretAccessKey": "secret", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}

setup = json.loads(sys.argv[1])
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
pod_identity = make_server("127.0.0.1", 5001, Response(json.dumps(CREDENTIALS)))
threading.Thread(target=pod_identity.serve_forever, daemon=True).start()
command = [sys.executable, "-m", "sparkeks.sandbox.cloud.standalone", "5000", *setup["options"]]
with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=setup["checkout"]) as emulator:
    try:
        emulator.stdout.readline()
        s3, glue = boto3.client("s3", region_name="us-east-1"), boto3.client("glue")
        s3.create_bucket(Bucket=setup["bucket"])
        for folder in setup["folders"]:
            s3.put_object(Bucket=setup["bucket"], Key=f"{folder}/")
        for name, location in setup["databases"].items():
            glue.create_database(DatabaseInput={"Name": name, "LocationUri": location})
        # The log is to hold only the calls of the command.
        Path("glue.jsonl").write_text("")
        status = subprocess.run(sys.argv[2:]).returncode
    finally:
        emulator.terminate()
sys.exit(status)
