"""The site, driven in real headless Chromium."""

import functools
import http.server
import json
import os
import shutil
import threading
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import jsonschema
import pytest
from playwright.sync_api import expect, sync_playwright

from support import LATEST, ROOT, gradwatch, gradwatch_json

pytestmark = pytest.mark.xdist_group("site")
PAGES = ["index", "overview", "releases", "upgrade", "releases/2.22", "cases/numeric/tnp_hypot"]
SHOWN = "tr[data-id]:visible"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web") / "sub path"
    gradwatch("report", "--html", folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    names = filter(
        None, [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    )
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("the site's browser tests need Chromium: install it, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, site):
    """Opens a page, and fails the test on any console error or request that leaves the site."""
    contexts, problems = [], []

    def open_page(path, root=None, **options):
        root = root or site.as_uri()
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url.startswith(root) or problems.append(sent.url))
        page.goto(f"{root}/{path}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


def shown_ids(page):
    return set(page.locator(SHOWN).evaluate_all("rows => rows.map(row => row.dataset.id)"))


def test_filters_narrow_the_grid_and_live_in_the_address(visit):
    page = visit("index.html")
    page.get_by_label("Affects my release").select_option("2.15")
    page.get_by_label("Family").select_option("numeric")
    page.get_by_label("Symptom").select_option("nan")
    recorded = json.loads((ROOT / "reports" / "results" / "2.15.json").read_text())["cases"]
    wanted = {
        case_id
        for case_id, result in recorded.items()
        if case_id.startswith("numeric/")
        and result["verdict"] == "affected"
        and result["variants"]["repro"]["outcome"] == "nan"
    }
    assert wanted and shown_ids(page) == wanted
    assert page.url.endswith("?tf=2.15&family=numeric&symptom=nan")
    page.reload()
    assert shown_ids(page) == wanted


def test_the_text_filter_knows_error_messages(visit):
    page = visit("index.html")
    box = page.get_by_role("searchbox")
    box.fill("KeyError: 'The optimizer cannot recognize variable critic/conv2d_7/kernel:0.")
    assert "keras/optimizer_reused_on_new_variables" in shown_ids(page)
    box.fill("ValueError: No gradients provided for any variable: ['mine:0']")
    expect(page.locator("#lost")).to_contain_text("gradwatch why")
    assert "tape/numpy_detour" in shown_ids(page)
    box.fill("sourdough")
    expect(page.locator("#count")).to_contain_text("No match")


def test_the_keyboard_leads_from_a_cell_to_what_was_observed(visit):
    page = visit("index.html?q=hypot")
    page.locator(f"{SHOWN} th a").focus()
    for _ in gradwatch_json("env", "list"):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("tr:target")).to_contain_text(LATEST)
    expect(page.locator("tr:target")).to_be_in_viewport()


def test_the_upgrade_view_agrees_with_the_diff_command(visit):
    page = visit("upgrade.html?from=2.8&to=2.22")
    page.get_by_label("From").select_option("2.15")
    links = page.locator("#differences li > a").evaluate_all("all => all.map(a => a.href)")
    differences = gradwatch_json("diff", "2.15", "2.22", status=1)["differences"]
    listed = [link.partition("/cases/")[2].removesuffix(".html") for link in links]
    assert listed == [difference["id"] for difference in differences]
    assert page.url.endswith("?from=2.15&to=2.22")


def test_under_a_sub_path_the_button_copies_a_runnable_script(visit, site):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}/sub%20path"
        allowed = ["clipboard-read", "clipboard-write"]
        page = visit("cases/tape/numpy_detour.html", root, permissions=allowed)
        page.get_by_role("button", name="Copy a runnable script").click()
        expect(page.get_by_role("status")).to_have_text("Copied.")
        server.shutdown()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == (ROOT / "cases" / "tape" / "numpy_detour.py").read_text()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_a_phone_and_reads_without_javascript(visit, name):
    page = visit(f"{name}.html", viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    plain = visit(f"{name}.html", java_script_enabled=False)
    assert plain.locator("main a:visible").count() > 5


class Links(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.targets, self.ids = set(), {""}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.targets.update(value for name, value in attrs if name in ("href", "src"))
        self.ids.update(value for name, value in attrs if name == "id")


def test_no_link_is_broken(site):
    pages = {path: Links(path) for path in site.rglob("*.html")}
    for path, page in pages.items():
        for link in (link for link in map(urlsplit, page.targets) if link.scheme != "https"):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            assert target.is_file(), (path, link)
            assert not link.fragment or link.fragment in pages[target].ids, (path, link)


def test_the_data_follows_its_schema(site):
    data, schema = (json.loads((site / name).read_text()) for name in ("data.json", "schema.json"))
    jsonschema.validate(data, schema)
    data["cases"][0]["results"][LATEST]["verdict"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data, schema)


def test_hostile_text_stays_text(visit, hostile):
    hostile("report", "--html", "site")
    for name in ("index", "upgrade", "overview", "releases/2.2", "cases/odd/text"):
        page = visit(f"{name}.html", (hostile.root / "site").as_uri())
        assert page.locator("main :is(script, img, [href^=javascript])").count() == 0
        expect(page.locator("main")).to_contain_text("<script>alert(1)</script>")


def test_somebody_elses_site_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "another site" in gradwatch("report", "--html", tmp_path, status=2).stderr
