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
import msgspec
import pytest
from playwright.sync_api import expect, sync_playwright

from gradwatch.host.project import shipped_project
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.records import CaseResult
from gradwatch.host.search.index import build_index
from gradwatch.host.search.ranking import search
from support import LATEST, ROOT, gradwatch, gradwatch_json
from test_search_and_diff import TRACEBACK, UNRELATED

pytestmark = pytest.mark.xdist_group("site")
PAGES = ["index", "overview", "releases", "upgrade", "releases/2.22", "cases/numeric/tnp_hypot"]
PAGES += ["apis", "apis/tf.linalg.det", "upstream", "guide", "keras"]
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
    return set(in_order(page))


def in_order(page):
    return page.locator(SHOWN).evaluate_all("rows => rows.map(row => row.dataset.id)")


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
        and msgspec.convert(result, CaseResult).repro.outcome == "nan"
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


def test_the_site_and_the_command_rank_alike(visit):
    records = Archive.of(shipped_project())
    index = build_index(records.cases, records.documents, records.sweeps.get(LATEST).apis)
    rows = (ROOT / "benchmarks" / "queries" / "tuning.tsv").read_text().splitlines()
    queries = [row.partition("\t")[0] for row in rows] + [case.title for case in records.cases]
    queries += [TRACEBACK, *UNRELATED, "#37726", "constructor", "é hypo", "tf.nn.leaky_relu NaNs"]
    page = visit("index.html?q=NaN+gradients")
    ranked = page.evaluate("all => all.map(search).map(f => [f.cases, f.apis])", queries)
    assert ranked == [list(search(index, query)[:2]) for query in queries]
    assert in_order(page) == [
        row["id"] for row in gradwatch_json("search", "NaN gradients", "-n", 99)
    ]


def test_a_link_may_name_a_patch_release_and_is_never_ignored(visit):
    assert visit("index.html?tf=2.15.1").get_by_label("Affects my release").input_value() == "2.15"
    expect(visit("index.html?tf=9.9").locator("#notice")).to_contain_text("tf=9.9")
    fixed = shown_ids(visit("index.html?status=nightly"))
    assert fixed and "fixed in nightly" in gradwatch("show", min(fixed)).stdout


@pytest.mark.parametrize("width", [360, 1400])
def test_back_returns_to_the_same_row_under_the_headings(visit, width):
    page = visit("index.html?kind=bug", viewport={"width": width, "height": 600})
    link = page.locator(f"{SHOWN} th a").nth(60)
    link.click()
    page.wait_for_url("**/cases/**")
    page.go_back()
    expect(link).to_be_in_viewport()
    expect(page.locator("#grid thead")).to_be_in_viewport()


def test_an_api_has_a_page_with_its_finding_and_the_first_page_is_small(visit, site):
    page = visit("index.html?q=tf.linalg.det")
    page.locator("#apis a").first.click()
    expect(page.locator(".finding").first).to_contain_text("second")
    assert "tf.linalg.det" in page.locator("#script-1").text_content()
    loaded = [site / "index.html", *(site / name for name in Links(site / "index.html").targets)]
    assert (
        sum(p.stat().st_size for p in loaded if p.suffix in (".js", ".css") or p.stem == "index")
        < 1e6
    )


def test_the_keyboard_leads_from_a_cell_to_what_was_observed(visit):
    page = visit("index.html?q=hypot")
    page.locator(f"{SHOWN} th a").first.focus()
    for _ in gradwatch_json("env", "list"):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("tr:target")).to_contain_text(LATEST)
    expect(page.locator("tr:target")).to_be_in_viewport()


def test_the_upgrade_view_agrees_with_the_diff_command(visit):
    page = visit("upgrade.html?from=2.8&to=2.17")
    page.get_by_label("From").select_option("2.15")
    links = page.locator("#differences li > a").evaluate_all("all => all.map(a => a.href)")
    differences = gradwatch_json("diff", "2.15", "2.17", status=1)["differences"]
    listed = [link.partition("/cases/")[2].removesuffix(".html") for link in links]
    is_silent = {
        d["id"]: d["silent"] and d["effect"] not in ("fixed", "vanished") for d in differences
    }
    assert sorted(listed) == sorted(is_silent)
    assert listed == sorted(listed, key=is_silent.get, reverse=True)
    lost = sum(len(difference["lost_workarounds"]) for difference in differences)
    assert lost and page.locator("#differences .lost").count() == lost
    assert page.url.endswith("?from=2.15&to=2.17")


def test_the_site_names_the_keras_that_decides(visit):
    page = visit("keras.html")
    page.locator('tr[data-id="keras3/training_false_leaks"] a').click()
    expect(page.locator(".headline")).to_contain_text("Affected Keras 3.16, with any TensorFlow")
    expect(page.get_by_label("Keras 3.15: unaffected")).to_be_visible()
    page = visit("upgrade.html?from=2.19&to=2.19+keras==3.16.0")
    differences = gradwatch_json("diff", "2.19", "2.19+keras==3.16.0", status=1)["differences"]
    assert page.locator("#differences li > a").count() == len(differences)
    expect(page.locator("#differences")).to_contain_text("Pinning Keras alone avoids it")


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
    assert copied == page.locator("#script").text_content() and "[repro, fix" in copied


@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_a_phone_and_reads_without_javascript(visit, name):
    page = visit(f"{name}.html", viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    plain = visit(f"{name}.html", java_script_enabled=False)
    assert len(plain.locator("main").inner_text()) > 300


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


@pytest.mark.parametrize("name", ["index.html", "data.json", "style.css"])
def test_somebody_elses_file_is_not_overwritten(hostile, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert "another site" in hostile("report", "--html", tmp_path, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_stale_pages_go_and_check_writes_nothing(hostile, tmp_path):
    hostile("report", "--html", tmp_path, "--check", status=1)
    assert list(tmp_path.iterdir()) == []
    hostile("report", "--html", tmp_path)
    stale, mine = tmp_path / "cases" / "gone.html", tmp_path / "cases" / "mine.html"
    shutil.copy(tmp_path / "index.html", stale)
    mine.write_text("mine")
    hostile("report", "--html", tmp_path, "--check", status=1)
    hostile("report", "--html", tmp_path)
    assert mine.exists() and not stale.exists()
    hostile("report", "--html", tmp_path, "--check")
