"""The rules that say what makes a stack file or a pool file wrong. Each is a decorated function of this package."""

import re
from collections.abc import Iterator

from sparkeks.base import names
from sparkeks.base.rules import Checks, rule
from sparkeks.model.catalogue import Catalogue
from sparkeks.model.pools import PoolSpec
from sparkeks.model.problem import Problem
from sparkeks.model.settings import Settings
from sparkeks.model.stack import Stack

stack_check = Checks[[Stack], Iterator[Problem]](__name__)
# Such a check waits until no pool file has errors, since the pools that remain would mislead it.
stack_and_pools_check = Checks[[Stack], Iterator[Problem]](__name__)
pool_check = Checks[[PoolSpec, Settings, Catalogue], Iterator[Problem]](__name__)


def check_stack(stack: Stack, *, with_pools: bool = True) -> Iterator[Problem]:
    for check in stack_check.found() + (stack_and_pools_check.found() if with_pools else []):
        yield from check(stack)


@rule("pool-name", "The file's name is not a valid pool name")
def check_pool(name: str, spec: PoolSpec, settings: Settings, catalogue: Catalogue) -> Iterator[Problem]:
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?", name) or name == names.SYSTEM_CLASS:
        fix = "rename the file: up to 30 lower-case letters, digits and hyphens, and not `system`"
        yield Problem((), "pool-name", f"`{name}` is not a valid pool name", fix)
    for check in pool_check.found():
        yield from check(spec, settings, catalogue)
