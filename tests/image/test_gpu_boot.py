import configparser
import email
import shlex

import pytest

from sparkeks.model.aws.gpu_boot import PREPARE_SCRIPT, boot_script
from sparkeks.model.aws.user_data import pool_user_data
from sparkeks.model.pools import PoolSpec
from sparkeks.model.settings import Settings
from sparkeks.model.stack import Stack


def pool(node_class, *families, **more):
    spec = PoolSpec.model_validate({"class": node_class, "families": families, **more})
    return Stack("test", "us-west-2", Settings(), {"pool": spec}).pools[0]


WHOLE = pool("gpu", "g6")
A100 = pool("mig", "p4d", mig="2g.10gb")
MIXED = pool("mig", "p4d", "p5", mig="1g.10gb")


class Node:
    """Runs user data with /etc in a folder, then starts what systemd would start before the kubelet."""

    def __init__(self, host):
        self.host, self.etc = host, host.folder / "etc"
        for name in ("systemctl", "sleep", "sync", "nvidia-ctk"):
            host.script(name)
        (host.folder / "state").mkdir()

    def launch(self, pool):
        part = email.message_from_string(pool_user_data(pool, "latest")).get_payload(0)
        return self.host.run("-c", part.get_payload().replace("/etc/", f"{self.etc}/"))

    def unit(self, name):
        parsed = configparser.ConfigParser()
        parsed.read_string((self.etc / "systemd/system" / name).read_text())
        return parsed

    def boot(self):
        required = self.unit("kubelet.service.d/10-sparkeks-gpus.conf")["Unit"]
        assert required["Requires"] == required["After"]
        _, *command = shlex.split(self.unit(required["Requires"])["Service"]["ExecStart"])
        return self.host.run(*command, STATE_DIRECTORY=str(self.host.folder / "state"))

    def reboot(self, *, mode_takes=True):
        (self.host.folder / "slices").unlink(missing_ok=True)
        pending = self.host.folder / "pending"
        (self.host.folder / "mode").write_text(pending.read_text() if mode_takes else "Disabled\n")
        return self.boot()

    @property
    def slices(self):
        return (self.host.folder / "slices").read_text().split()

    @property
    def reboots(self):
        return len(self.host.calls("systemctl --no-block reboot"))


@pytest.fixture
def node(gpu_host):
    return Node(gpu_host)


def test_scripts_pass_shellcheck_and_fit_user_data(shellcheck):
    shellcheck(PREPARE_SCRIPT.read_text())
    for each in (WHOLE, A100, MIXED):
        shellcheck(boot_script(each))
        # EC2 takes 16 kB, and Karpenter adds the cluster's certificate and its own settings.
        assert len(boot_script(each).encode("ascii")) < 8000


def test_cpu_pools_have_no_boot_script():
    assert boot_script(pool("memory", "r6gd")) is None


def test_whole_gpus_are_isolated_and_not_partitioned(node):
    assert node.launch(WHOLE).returncode == 0
    assert node.host.calls("systemctl") == ["systemctl daemon-reload"]
    assert node.boot().returncode == 0
    (call,) = node.host.calls("nvidia-ctk config --in-place")
    assert "accept-nvidia-visible-devices-envvar-when-unprivileged=false" in call
    assert "accept-nvidia-visible-devices-as-volume-mounts=true" in call
    assert set(node.host.calls("nvidia-smi")) == {"nvidia-smi -L"}


def test_waits_for_a_slow_driver(node):
    node.host.env["DRIVER_LOOKS"] = "3"
    node.launch(WHOLE)
    assert node.boot().returncode == 0
    assert len(node.host.calls("sleep")) == 3


def test_slices_are_made_on_every_boot(node):
    node.host.env["GPUS"] = "8"
    node.launch(A100)
    assert (node.boot().returncode, node.slices) == (0, ["2g.10gb"] * 3)
    assert (node.reboot().returncode, node.slices) == (0, ["2g.10gb"] * 3)
    assert (node.reboot(mode_takes=False).returncode, node.slices) == (0, ["2g.10gb"] * 3)
    assert node.reboots == 0


def test_right_slices_are_left_alone_and_wrong_ones_replaced(node):
    node.launch(A100)
    (node.host.folder / "slices").write_text("1g.5gb\n" * 7)
    assert (node.boot().returncode, node.slices) == (0, ["2g.10gb"] * 3)
    assert node.boot().returncode == 0
    assert len(node.host.calls("nvidia-smi mig -cgi")) == 1


def test_a_mode_that_needs_a_reboot_gets_one_before_the_kubelet_starts(node):
    node.host.env["MIG"] = "after-reboot"
    node.launch(A100)
    assert (node.boot().returncode, node.reboots) == (1, 1)
    assert (node.reboot().returncode, node.reboots, node.slices) == (0, 1, ["2g.10gb"] * 3)


def test_a_reboot_that_does_not_help_is_not_repeated(node):
    node.host.env["MIG"] = "after-reboot"
    node.launch(A100)
    node.boot()
    result = node.reboot(mode_takes=False)
    assert (result.returncode, node.reboots) == (1, 1)
    assert "still off after a reboot" in result.stderr


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"DRIVER_LOOKS": "1000"}, "found no GPU in 5 minutes"),
        ({"MIG": "never"}, "refused MIG mode"),
        ({"CUT_FAILS": "1"}, "could not cut the GPUs"),
        ({"GPUS": "8", "BROKEN_GPU": "5"}, "found 21 slices of 2g.10gb instead of 24"),
    ],
)
def test_a_node_that_cannot_be_prepared_does_not_join(node, env, message):
    node.host.env |= env
    node.launch(A100)
    result = node.boot()
    assert (result.returncode, node.reboots) == (1, 0)
    assert message in result.stderr


def test_a_node_that_cannot_be_isolated_does_not_join(node):
    node.host.script("nvidia-ctk", "exit 1")
    node.launch(WHOLE)
    result = node.boot()
    assert result.returncode == 1
    assert "could not configure the NVIDIA container toolkit" in result.stderr


@pytest.mark.parametrize(("instance_type", "count"), [("p4d.24xlarge", 4), ("p5.48xlarge", 7)])
def test_one_profile_name_gives_each_family_its_own_count(node, instance_type, count):
    node.host.script("imds", f"echo {instance_type}")
    node.launch(MIXED)
    assert (node.boot().returncode, node.slices) == (0, ["1g.10gb"] * count)


def test_user_data_that_fails_still_holds_the_kubelet_back(node):
    node.host.script("imds", "exit 1")
    assert node.launch(MIXED).returncode != 0
    assert node.unit("kubelet.service.d/10-sparkeks-gpus.conf")["Unit"]["Requires"] == "sparkeks-gpus.service"
    assert node.host.calls("systemctl") == ["systemctl daemon-reload"]
