"""Installs Debian's promtool in the cache, and prints its folder."""

import sys
from functools import partial

from sparkeks.sandbox import tools
from sparkeks.toolchain.tool import Tool

if __name__ == "__main__":
    tool = Tool("promtool", "promtool", "prometheus", partial(tools.unpack_debian, ("prometheus",)))
    tool.install(partial(print, file=sys.stderr))
    print(tool.folder / "usr/bin")
