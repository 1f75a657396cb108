"""Time the commands that need no TensorFlow, on the catalogue and on copies grown from it."""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from gradwatch.host.catalog.selection import case_files
from gradwatch.host.project import shipped_project
from gradwatch.host.results import store

COMMANDS = (
    "--help",
    "list",
    "show tape/concat_outside_tape",
    "diff 2.15 2.22",
    "search nan in the norm",
    "report",
    "report --html site",
)
# Each change of the text filter, timed until the frame after it has been drawn.
FILTERING = """async () => {
  const field = document.querySelector("[name=q]"), seconds = [];
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await drawn();
  for (const text of ["k", "ke", "ker", "keras", "keras n", "keras nan", "", "n", "nan", ""]) {
    const start = performance.now();
    field.value = text;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    await drawn();
    seconds.push((performance.now() - start) / 1000);
  }
  return seconds;
}"""


def grow(folder: Path, size: int) -> None:
    project = shipped_project()
    paths = case_files(project.cases)
    ids = sorted(paths)
    copies = {f"{ids[n % len(ids)]}{n // len(ids) or ''}": ids[n % len(ids)] for n in range(size)}
    (folder / "pyproject.toml").write_text("[tool.gradwatch]\n")
    for copy, original in copies.items():
        (folder / "cases" / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(paths[original], folder / "cases" / f"{copy}.py")
    shutil.copytree(project.sweep_results, folder / "reports" / "sweep")
    for document in store.results_in(project.results).select():
        cases = {copy: document.cases[original] for copy, original in copies.items()}
        store.write_document(folder / "reports" / "results", replace(document, cases=cases))


def seconds(command: str, folder: Path) -> float:
    start = time.perf_counter()
    program = [sys.executable, "-m", "gradwatch", *command.split()]
    if subprocess.run(program, cwd=folder, stdout=subprocess.DEVNULL).returncode > 1:
        sys.exit(f"gradwatch {command} failed; see above.")
    return time.perf_counter() - start


def time_filtering(site: Path, name: str = "index") -> str:
    chromium = shutil.which("chromium")
    if chromium is None:
        return "not timed: chromium is not on the PATH"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto((site / f"{name}.html").as_uri())
        times = page.evaluate(FILTERING)
    return f"{statistics.median(times):6.2f} s, and {max(times):.2f} s at worst"


def first_page_bytes(site: Path) -> int:
    loaded = re.findall(r'"([\w-]+\.(?:js|css|svg))"', (site / "index.html").read_text("utf-8"))
    return sum((site / name).stat().st_size for name in {"index.html", *loaded})


def main() -> None:
    for size in (len(case_files(shipped_project().cases)), 500, 1000):
        with tempfile.TemporaryDirectory() as folder:
            grow(Path(folder), size)
            print(f"{size} cases")
            for command in COMMANDS:
                median = statistics.median(seconds(command, Path(folder)) for _ in range(3))
                print(f"  {command:30} {median:6.2f} s", flush=True)
            site = Path(folder, "site")
            print(f"  {'a keystroke in the grid':30} {time_filtering(site)}")
            print(f"  {'a keystroke in the map':30} {time_filtering(site, 'apis')}")
            print(f"  {'the first page and its scripts':30} {first_page_bytes(site) / 1e6:6.2f} MB")


if __name__ == "__main__":
    main()
