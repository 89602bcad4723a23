"""Installs packages from conda-forge."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sparkeks.base.cache import cache_folder
from sparkeks.base.findings import UserError
from sparkeks.toolchain.tool import Tool


def tool(name: str, description: str, *packages: str, dependencies: bool = True) -> Tool:
    return Tool(name, description, str(packages), partial(install, packages, dependencies=dependencies))


def install(packages: Sequence[str], folder: Path, *, dependencies: bool = True) -> None:
    """Install the packages in a new environment. Each is a name, or `name=version`."""
    import rattler
    from rattler.exceptions import ConfigError, GatewayError, InstallerError, SolverError

    async def solve_and_install() -> None:
        # A mirror of conda-forge is named in rattler's own settings, such as ~/.config/rattler/config.toml.
        client = rattler.Client.from_config(rattler.Config.load_from_default_locations("sparkeks"))
        cache, machine = cache_folder() / "conda", rattler.VirtualPackage.detect()
        gateway = rattler.Gateway(cache / "index", client=client)
        records = await rattler.solve(["conda-forge"], packages, gateway, virtual_packages=machine)
        if not dependencies:
            names = {package.partition("=")[0] for package in packages}
            records = [record for record in records if record.name.normalized in names]
        await rattler.install(records, folder, cache / "packages", client=client, show_progress=False)

    try:
        asyncio.run(solve_and_install())
    except (ConfigError, GatewayError, InstallerError, SolverError) as error:
        message = f"could not install {', '.join(packages)} from conda-forge: {error}"
        raise UserError(message, "check your network; docs/sandbox.md says how to use a proxy or a mirror") from error
