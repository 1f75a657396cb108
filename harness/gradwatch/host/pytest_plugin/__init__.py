"""Case files as pytest items. Every pytest run loads this, whatever its version and its options."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_OLDEST_PYTEST = (7,)


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("gradwatch", "TensorFlow gradient cases")
    group.addoption(
        "--gradwatch-tf",
        metavar="RELEASES",
        help="Releases to run cases on (default: quick). Also --tf, unless your project has one.",
    )
    group.addoption(
        "--gradwatch-with", action="append", default=[], metavar="REQ", help="Override a package."
    )
    group.addoption("--gradwatch-python", metavar="PATH", help="Use an environment that you have.")
    group.addoption(
        "--gradwatch-profile", action="append", default=[], metavar="NAME", help="Use a profile."
    )
    group.addoption("--gradwatch-output", metavar="DIR", help="Write the results files here.")
    group.addoption("--gradwatch-no-cache", action="store_true", help="Run unchanged cases too.")
    group.addoption("--gradwatch-isolation", choices=["fork", "spawn"], default="fork")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: Any, args: list[str]) -> Generator[None, Any, None]:
    """Add --tf and --profile only if --tf is given and no other plugin has defined it."""
    yield
    short = {"--tf": "store", "--profile": "append"}
    if any(str(word).partition("=")[0] == "--tf" for word in args):
        unknown = {word.partition("=")[0] for word in parser.parse_known_and_unknown_args(args)[1]}
        if "--tf" not in unknown:
            return
        for name in sorted(unknown & {*short}):
            parser.getgroup("gradwatch").addoption(
                name, action=short[name], dest=f"gradwatch_{name[2:]}"
            )


def pytest_configure(config: Any) -> None:
    if getattr(pytest, "version_tuple", ()) < _OLDEST_PYTEST:
        if config.option.gradwatch_tf or config.option.gradwatch_python:
            raise pytest.UsageError(
                "gradwatch's cases need pytest 7 or newer. Or use `gradwatch run`."
            )
        return
    from gradwatch.host.pytest_plugin import collection

    config.pluginmanager.register(collection, "gradwatch-collection")
    if config.getoption("gradwatch_output") and not hasattr(config, "workerinput"):
        from gradwatch.host.pytest_plugin.items import ResultsWriter

        config.pluginmanager.register(ResultsWriter(Path(config.getoption("gradwatch_output"))))
