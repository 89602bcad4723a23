"""Installs Debian's promtool in the cache, and prints its folder."""

import sys
from functools import partial

from sparkeks.sandbox import tools
from sparkeks.toolchain.tool import Tool

PROMETHEUS = Tool("promtool", "Prometheus and promtool", "prometheus", partial(tools.unpack_debian, ("prometheus",)))

if __name__ == "__main__":
    print(PROMETHEUS.install(partial(print, file=sys.stderr)) / "usr/bin")
