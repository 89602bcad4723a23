#!/bin/bash
# Runs on every boot of a GPU node. The kubelet starts only if this succeeds.
# Usage: prepare-gpus.sh [MIG_PROFILE SLICES_PER_GPU]
set -euo pipefail

profile=${1:-}
slices=${2:-0}
rebooted=$STATE_DIRECTORY/rebooted-for-mig

fail() {
  echo "sparkeks: $1; this node will not join the cluster" >&2
  exit 1
}

wait_for_driver() {
  local listing
  for _ in {1..60}; do
    if listing=$(nvidia-smi -L 2>&1) && [[ $listing == "GPU "* ]]; then return; fi
    sleep 5
  done
  fail "the NVIDIA driver found no GPU in 5 minutes: $listing"
}

# Only the device plugin's mounts grant a GPU, so neither an image nor a pod can take one with NVIDIA_VISIBLE_DEVICES.
isolate() {
  nvidia-ctk config --in-place \
    --set accept-nvidia-visible-devices-envvar-when-unprivileged=false \
    --set accept-nvidia-visible-devices-as-volume-mounts=true ||
    fail "could not configure the NVIDIA container toolkit"
}

mig_is_on() { # current | pending
  [[ $(nvidia-smi "--query-gpu=mig.mode.$1" --format=csv,noheader | sort -u) == Enabled ]]
}

turn_mig_on() {
  if mig_is_on current; then return; fi
  # An A100 may report failure and still take the mode at its next boot.
  nvidia-smi -mig 1 || true
  if mig_is_on current; then return; fi
  mig_is_on pending || fail "these GPUs refused MIG mode"
  [[ ! -e $rebooted ]] || fail "MIG mode is still off after a reboot"
  touch "$rebooted"
  sync "$rebooted"
  echo "sparkeks: rebooting once to turn MIG mode on" >&2
  systemctl --no-block reboot
  exit 1
}

count() {
  nvidia-smi -L | grep -c "$1" || true
}

partition() {
  local wanted layout=$profile made i
  wanted=$(($(count '^GPU ') * slices))
  if (($(count " MIG $profile ") == wanted && $(count ' MIG ') == wanted)); then return; fi
  # These fail where there is nothing to remove.
  nvidia-smi mig -dci >/dev/null || true
  nvidia-smi mig -dgi >/dev/null || true
  for ((i = 1; i < slices; i++)); do layout+=",$profile"; done
  nvidia-smi mig -cgi "$layout" -C || fail "could not cut the GPUs into slices of $profile"
  # Karpenter accepts a node with any number of slices, so they are counted here.
  made=$(count " MIG $profile ")
  ((made == wanted)) || fail "found $made slices of $profile instead of $wanted"
}

wait_for_driver
isolate
if [[ -n $profile ]]; then
  turn_mig_on
  partition
  rm -f "$rebooted"
fi
