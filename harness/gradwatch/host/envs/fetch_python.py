"""Install one CPython from conda-forge: `fetch_python.py VERSION PREFIX CACHE`.

A program of its own, so that it can be killed cleanly in the middle of a download.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def _install(version: str, prefix: Path, cache: Path) -> None:
    channel = os.environ.get("GRADWATCH_CONDA_CHANNEL", "conda-forge")
    records = await rattler.solve(
        [channel],
        # The build string leaves out PyPy and the free-threaded builds.
        [f"python[version='{version}.*', build='^.*_(cpython|cp3[0-9]+)$']"],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(_install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    # Rattler's worker threads can abort the interpreter while it shuts down.
    os._exit(status)
