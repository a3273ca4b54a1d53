"""Install conda-forge packages into a directory, without root.

`install_conda.py DIRECTORY SPEC...`
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_packages(directory: Path, specs: list[str]) -> None:
    packages = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(packages, directory, cache_dir=directory / "downloads", show_progress=False)


asyncio.run(install_packages(Path(sys.argv[1]).absolute(), sys.argv[2:]))
os._exit(0)  # rattler's threads sometimes abort the process during Python's shutdown
