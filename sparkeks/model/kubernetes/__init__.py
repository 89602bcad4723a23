"""Helm values and manifests of the platform's own workloads, as pure functions of the stack."""
