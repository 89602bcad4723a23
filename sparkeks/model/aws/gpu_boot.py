"""The user-data script of GPU nodes: device isolation and MIG partitioning, ahead of the kubelet."""

from pathlib import Path

from sparkeks.model.platform import Pool
from sparkeks.model.pools import MIG_PROFILES

PREPARE_SCRIPT = Path(__file__).with_name("prepare-gpus.sh")

# User data runs once, but MIG slices do not outlive a boot. So it only installs a unit, which the kubelet pulls in
# whenever nodeadm starts it: that is after user data, so a reboot cannot cut cloud-init short. The requirement is
# written first, so that a node on which the rest fails does not join either.
_INSTALL = """\
#!/bin/bash
set -euo pipefail
mkdir -p /etc/systemd/system/kubelet.service.d /etc/sparkeks

cat >/etc/systemd/system/kubelet.service.d/10-sparkeks-gpus.conf <<'END'
[Unit]
Requires=sparkeks-gpus.service
After=sparkeks-gpus.service
END
trap 'systemctl daemon-reload' EXIT

cat >/etc/sparkeks/prepare-gpus.sh <<'END'
{script}END

{select}
cat >/etc/systemd/system/sparkeks-gpus.service <<END
[Unit]
Description=Isolate and partition the GPUs
After=nvidia-kmod-load.service nvidia-persistenced.service nvidia-fabricmanager.service

[Service]
Type=oneshot
RemainAfterExit=true
StateDirectory=sparkeks
TimeoutStartSec=10min
StandardError=journal+console
ExecStart=/bin/bash /etc/sparkeks/prepare-gpus.sh $layout
END
"""


def boot_script(pool: Pool) -> str | None:
    """Return the shell script for the user data of this pool's nodes, or None for a pool without GPUs."""
    if not pool.has_gpus:
        return None
    script = PREPARE_SCRIPT.read_text()
    if not pool.isolates_gpus:
        # Another device plugin grants GPUs by the very variable that the isolation would ignore.
        script = script.replace("\nisolate\n", "\n")
    return _INSTALL.format(script=script, select=_select_layout(pool))


def _select_layout(pool: Pool) -> str:
    """Return shell code that sets `layout` to the arguments of prepare-gpus.sh."""
    if pool.mig is None:
        return "layout="
    slices = {instance.family: MIG_PROFILES[instance.family][pool.mig] for instance in pool.instance_types}
    if len(counts := set(slices.values())) == 1:
        return f"layout='{pool.mig} {counts.pop()}'"
    # One name can mean different shares: 1g.10gb is a quarter of a p4d's GPU and a seventh of a p5's.
    cases = "".join(f"  {family}.*) layout='{pool.mig} {count}' ;;\n" for family, count in sorted(slices.items()))
    return f'case "$(imds /latest/meta-data/instance-type)" in\n{cases}esac'
