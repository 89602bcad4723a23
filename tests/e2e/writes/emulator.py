"""Runs a command beside moto, in the caller's private network. Usage: emulator.py BUCKET TLS_FOLDER COMMAND...

One port is AWS, with the stack's bucket and the pod's credentials. Another is a store of the job's own. The third has
TLS, without which the first SDK names no KMS key. Each accepts only its own buckets and its own access key.
"""

import io
import json
import logging
import re
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from contextlib import suppress

import boto3
from moto.server import create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

STORES = {5000: ("POD", (sys.argv[1], "granted")), 5001: ("THEIRS", ("theirs",)), 5443: ("POD", ("sealed",))}
CREDENTIALS = {"AccessKeyId": "POD", "SecretAccessKey": "secret", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}
PATIENCE_S = 300

moto = create_backend_app("s3")
one_at_a_time = threading.Lock()
puts = Counter()
races = defaultdict(lambda: threading.Barrier(2))


def error(status, code):
    return Response(f"<Error><Code>{code}</Code><Message>{code}</Message></Error>", status, mimetype="text/xml")


def put_commit(request):
    """The name of a Delta table's folder chooses what happens to the puts of its version 1."""
    request.get_data()
    with one_at_a_time:
        puts[request.path] += 1
        nth, race = puts[request.path], races[request.path]
    if "/raced/" in request.path and nth <= 2:
        with suppress(threading.BrokenBarrierError):
            race.wait(PATIENCE_S)
    if "/busy/" in request.path and nth == 1:
        return error(409, "ConditionalRequestConflict")
    answer = forward(request)
    return error(500, "InternalError") if "/unanswered/" in request.path and nth == 1 else answer


def forward(request):
    """S3 checks a condition and writes in one step, and moto in two."""
    body = request.get_data()
    environ = request.environ | {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    with one_at_a_time:
        return Response.from_app(moto, environ, buffered=True)


@Request.application
def serve(request):
    if request.path == "/credentials":
        return Response(json.dumps(CREDENTIALS))
    key, buckets = STORES[int(request.environ["SERVER_PORT"])]
    if request.path.split("/")[1] not in buckets:
        return error(404, "NoSuchBucket")
    if f"Credential={key}/" not in request.headers.get("Authorization", ""):
        return error(403, "InvalidAccessKeyId")
    if request.method == "PUT" and re.search(r"/_delta_log/0+1\.json$", request.path):
        return put_commit(request)
    return forward(request)


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
logging.getLogger("werkzeug").setLevel(logging.ERROR)
# Werkzeug sends its own `100 Continue`, and a second one confuses clients.
WSGIRequestHandler.handle_expect_100 = lambda handler: True
for port, (_, buckets) in STORES.items():
    tls = (f"{sys.argv[2]}/moto.crt", f"{sys.argv[2]}/moto.key") if port == 5443 else None
    server = make_server("127.0.0.1", port, serve, threaded=True, ssl_context=tls)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for bucket in buckets:
        moto.test_client().put(f"/{bucket}")
s3 = boto3.Session("POD", "secret").client("s3")
s3.put_object(Bucket=sys.argv[1], Key="teams/spark-team-a/event-logs/")
sys.exit(subprocess.run(sys.argv[3:]).returncode)
