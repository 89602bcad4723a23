"""The in-cluster controller that admits jobs. docs/queueing.md says what it does.

It runs from a ConfigMap on a stock Python image, so that it needs no build and no Spark image. It may therefore import
only the standard library, and the few modules of `base` that `model/kubernetes/dispatcher.py` ships with it.
"""
