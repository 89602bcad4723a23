"""Loads the top-level components/ folder as `sparkeks.components` in a checkout. A wheel has that folder here."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from components import *  # noqa: F403
else:
    _spec = spec_from_file_location(__name__, Path(__file__).resolve().parents[2] / "components" / "__init__.py")
    sys.modules[__name__] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
