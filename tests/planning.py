"""Plans a stack that a test has built or changed, with no project's program around it."""

from sparkeks.plan.engine import run_offline
from sparkeks.plan.monitor import Monitor


def plan(stack, program=None, account=None):
    """Return the resources of a program, by default of `SparkPlatform` alone. `account` overrides lookups."""

    def platform():
        from sparkeks.components import SparkPlatform, SparkPlatformArgs

        SparkPlatform("spark", SparkPlatformArgs(stack))

    config = {f"aws:{key}": value for key, value in {**stack.aws, "region": stack.region}.items()}
    monitor = Monitor(stack.region, stack, account or {})
    return run_offline(stack.directory, stack.name, config, program or platform, monitor).resources
