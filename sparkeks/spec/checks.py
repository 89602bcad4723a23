"""The decorators that make a function a check of a completed job. A check reports to the `JobView` that it gets."""

from sparkeks.base.rules import Checks
from sparkeks.spec.view import JobView

_PACKAGES = ("sparkeks.jobs.checks", "sparkeks.features")

check = Checks[[JobView], None](*_PACKAGES)
# Such a check runs only if every size and count could be read, since it would otherwise mislead.
sized_check = Checks[[JobView], None](*_PACKAGES)
