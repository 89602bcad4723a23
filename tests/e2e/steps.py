"""What a user does with a stack. The same steps run in a sandbox and on a real account."""

import json
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import boto3

from sparkeks.base import names
from sparkeks.base.sizes import quantity_mib, quantity_millicores
from sparkeks.base.yamlfile import dump_yaml
from sparkeks.model import pins
from sparkeks.model.project import load_stack
from sparkeks.sandbox.inventory import inventory

TEAM = "spark-team-a"
QUIET = ("--yes", "--skip-preview", "--non-interactive", "--suppress-outputs")
JOB_SECONDS = 1200
WAIT = Path(__file__).with_name("wait.py")
SCRIPTS = Path(__file__).with_name("scripts")
SMALL = ("--team", TEAM, "--executors", 1, "--cores", 1, "--memory", "1g")


def result(done):
    return re.search(r"^RESULT (.*)", done.stdout, re.MULTILINE)[1]


def eventually(probe, seconds=300):
    """The first true value that the probe returns."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(3)
    return found


def role(pod):
    return pod["metadata"]["labels"].get("spark-role", "placeholder")


def request(pod):
    asked = [container["resources"].get("requests", {}) for container in pod["spec"]["containers"]]
    return {
        "cpu_millicores": sum(quantity_millicores(one.get("cpu", "0")) for one in asked),
        "memory_mib": sum(quantity_mib(one.get("memory", "0")) for one in asked),
        "gpus": sum(int(one.get(names.GPU, 0)) for one in asked),
    }


def job(name, script="roll_call.py", *, team=TEAM, executor=(), **spec):
    """A small job. `script` is one of the examples, or a path."""
    main = f"local:///opt/sparkeks/examples/{script}" if isinstance(script, str) else str(script)
    size = {"cores": 1, "memory": "1g"}
    return {
        "apiVersion": "sparkoperator.k8s.io/v1beta2",
        "kind": "SparkApplication",
        "metadata": {"name": name, "namespace": team},
        "spec": {"mainApplicationFile": main, "driver": size, "executor": {"instances": 1, **size, **dict(executor)}}
        | spec,
    }


class Deployment:
    def __init__(self, project, stack):
        self.project, self.name, self.stack = project, stack, load_stack(project, stack)
        self.aws = boto3.Session(region_name=self.stack.region)

    def run(self, *command, check=True, stdin=None, seconds=None):
        done = subprocess.run(
            list(map(str, command)), cwd=self.project, input=stdin, capture_output=True, text=True, timeout=seconds
        )
        assert not (check and done.returncode), f"{command}\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
        return done

    def pulumi(self, *arguments, **options):
        return self.run("pulumi", *arguments, "--stack", self.name, **options)

    def sparkeks(self, command, *arguments, **options):
        done = self.run(
            sys.executable,
            "-m",
            "sparkeks",
            *command.split(),
            "-s",
            self.name,
            *arguments,
            seconds=JOB_SECONDS,
            **options,
        )
        assert "Traceback" not in done.stderr or command in ("submit", "logs"), done.stderr
        return done

    def up(self):
        self.__dict__.pop("outputs", None)
        return self.pulumi("up", *QUIET)

    def up_changes_nothing(self):
        self.pulumi("up", *QUIET, "--expect-no-changes", "--diff")

    def destroy(self):
        return self.pulumi("destroy", *QUIET)

    def destroy_leaves_nothing(self):
        self.destroy()
        after = self.inventory()
        assert after == self.before, f"left: {after - self.before}; taken: {self.before - after}"

    def wait_until_no_node_has(self, label):
        """Wait for the nodes that earlier jobs started to be removed."""
        eventually(lambda: not self.get("nodes", "-l", label))

    def inventory(self):
        return inventory(self.stack.region)

    @cached_property
    def outputs(self):
        outputs = json.loads(self.pulumi("stack", "output", "--json", "--show-secrets").stdout)
        self.kubeconfig.write_text(outputs["kubeconfig"])
        return outputs

    @property
    def kubeconfig(self):
        return self.project / f"{self.name}.kubeconfig"

    def kubectl(self, *arguments, **options):
        assert self.outputs
        return self.run("kubectl", "--kubeconfig", self.kubeconfig, *arguments, **options)

    def get(self, *arguments, team=TEAM):
        found = json.loads(self.kubectl("get", *arguments, "-n", team, "-o", "json").stdout)
        return found.get("items", found)

    def state(self, name):
        return self.get("sparkapplication", name).get("status", {}).get("applicationState", {}).get("state")

    def file(self, manifest):
        """A path as it is, and a manifest in a file."""
        if not isinstance(manifest, dict):
            return manifest
        path = self.project / f"{manifest['metadata']['name']}.yaml"
        path.write_text(dump_yaml(manifest))
        return path

    def submit(self, manifest, *arguments, **options):
        return self.sparkeks("submit", self.file(manifest), "--replace", *arguments, **options)

    def check(self, manifest):
        return json.loads(self.sparkeks("check", self.file(manifest), "--json").stdout)["jobs"][0]

    def render(self, manifest):
        return self.sparkeks("render", self.file(manifest)).stdout

    def apply(self, text):
        return self.kubectl("apply", "-f", "-", stdin=text if isinstance(text, str) else json.dumps(text))

    def cancel(self, *jobs):
        return self.sparkeks("cancel", *jobs, "--remove", "--team", TEAM)

    def kill_driver(self, name):
        """As the kernel ends a driver that exceeds its memory limit: no shutdown hook runs."""
        kill = ("sh", "-c", "kill -9 $(/busybox pidof java)")
        self.kubectl("exec", "-n", TEAM, f"{name}-driver", "--", *kill, check=False)

    def new_folder(self, scheme="s3a"):
        return f"{scheme}://{self.outputs['bucketName']}/teams/{TEAM}/data/{uuid.uuid4().hex}"

    @contextmanager
    def watching(self):
        """Yields a list, which afterwards holds each of the team's new pods as it last was, with its `node`."""
        assert self.outputs
        pods, watch = [], ["kubectl", "--kubeconfig", self.kubeconfig, "get", "--watch", "-o", "json"]
        older = {pod["metadata"]["uid"] for pod in self.get("pods")}
        with recorded([*watch, "pods", "-n", TEAM]) as seen, recorded([*watch, "nodes"]) as nodes:
            yield pods
        labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in nodes}
        last = {pod["metadata"]["uid"]: pod for pod in seen if pod["metadata"]["uid"] not in older}
        pods += [pod | {"node": labels.get(pod["spec"].get("nodeName"))} for pod in last.values()]

    @contextmanager
    def ui(self, *what):
        command = [sys.executable, "-m", "sparkeks", "ui", *what, "-s", self.name]
        with subprocess.Popen(command, cwd=self.project, stdout=subprocess.PIPE, text=True) as forward:
            try:
                yield re.match(r"http://[^/\s]+", forward.stdout.readline())[0]
            finally:
                forward.terminate()

    def run_job(self, manifest, *arguments):
        """Its driver's log, and its pods by role."""
        with self.watching() as pods:
            log = self.submit(manifest, *arguments).stdout
        return log, {kind: [pod for pod in pods if role(pod) == kind] for kind in ("driver", "executor", "placeholder")}

    def run_pi(self):
        log, pods = self.run_job("examples/pi.yaml")
        assert abs(float(re.search(r"Pi is roughly (\S+)", log)[1]) - 3.14159) < 0.01
        assert (len(pods["driver"]), len(pods["executor"])) == (1, 2)
        return pods

    def run_on_a_gpu(self):
        log, pods = self.run_job(job("one-gpu", executor={"gpu": {"name": names.GPU, "quantity": 1}}))
        assert re.search(r"executor 1: \w+, GPU address 0, sees GPU 0: NVIDIA [^:]+: [^ ]+$", log, re.MULTILINE)
        assert [pod["node"][names.CLASS_LABEL] for pod in pods["driver"] + pods["executor"]] == ["driver", "gpu"]

    def start_a_gpu_placeholder(self):
        """A pod like YuniKorn's placeholder, which in a job may be replaced before it starts. NVIDIA's container
        runtime must cope with its image, which has no shell and no libraries."""
        container = {"name": "pause", "image": pins.PLACEHOLDER_IMAGE, "resources": {"limits": {names.GPU: 1}}}
        spec = {
            "containers": [container],
            "nodeSelector": {names.CLASS_LABEL: "gpu"},
            "tolerations": [{"key": names.GPU, "operator": "Exists"}],
            "securityContext": {"runAsUser": 1000, "runAsGroup": 3000},
        }
        metadata = {"name": "placeholder", "namespace": "default"}
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        try:
            self.kubectl("wait", "-n", "default", "pod/placeholder", "--for=condition=Ready", "--timeout=15m")
        finally:
            self.kubectl("delete", "-n", "default", "pod/placeholder")

    def download(self, folder, into):
        """Copies a folder of the team's data."""
        prefix = f"{names.team_prefix(TEAM)}/{names.DATA_FOLDER}/{folder}/"
        bucket = self.aws.resource("s3").Bucket(self.outputs["bucketName"])
        for item in bucket.objects.filter(Prefix=prefix):
            if not item.key.endswith("/"):
                path = Path(into, item.key.removeprefix(prefix))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(item.get()["Body"].read())
        return into


@contextmanager
def recorded(command):
    objects = []
    with tempfile.TemporaryFile("w+") as file:
        with subprocess.Popen(command, stdout=file) as watcher:
            try:
                yield objects
            finally:
                watcher.terminate()
        file.seek(0)
        # kubectl indents an object, and gives a watch event one line.
        objects += map(json.loads, re.findall(r"^\{$.*?^\}$|^\{[^\n]+\}$", file.read(), re.MULTILINE | re.DOTALL))
