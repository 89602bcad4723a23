"""Spark on EKS. The settings are in stacks/, and the node pools in nodepools/."""

from pathlib import Path

import pulumi

from sparkeks.components import SparkPlatform, SparkPlatformArgs, current_stack

spark = SparkPlatform("spark", SparkPlatformArgs(current_stack(Path(__file__).parent)))

for name, value in spark.outputs.items():
    pulumi.export(name, value)
