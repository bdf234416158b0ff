"""The explorer's server, and its page in Chromium."""

import json
from pathlib import Path

import pytest
from command import ROOT, failure
from explorer import Page, serving
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

ONE_THREAD = ("--threads", "1")


@pytest.fixture(scope="module")
def server():
    with serving(*ONE_THREAD) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with Page() as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def choose(page, menu, option):
    Select(page.one(menu)).select_by_visible_text(option)
    page.settle()


def test_only_the_holder_of_the_token_is_served(server):
    signed = {"X-Plait-Token": server.token}
    question = json.dumps({"ask": "view"})
    assert server.fetch(f"/?token={server.token}")[0] == server.fetch("/ask", question, signed)[0] == 200
    for cause, path, body, headers in [
        ("token", "/", None, {}),
        ("token", "/?token=" + "0" * len(server.token), None, {}),
        ("token", "/opening", None, {}),
        ("token", f"/ask?token={server.token}", question, {}),
        ("Host", "/ask", question, signed | {"Host": f"elsewhere.invalid:{server.port}"}),
        ("another page", "/ask", question, signed | {"Origin": "http://elsewhere.invalid"}),
        ("another page", "/ask", question, signed | {"Origin": "null"}),
        ("compressed", "/ask", question, signed | {"Content-Encoding": "gzip"}),
    ]:
        status, text = server.fetch(path, body, headers)
        assert (status, cause in text) == (403, True), path
    assert server.fetch("/README.md", headers=signed)[0] == 404
    assert "not JSON" in server.fetch("/ask", "{", signed)[1]


def test_it_listens_on_loopback_alone_and_keeps_its_port(server):
    rows = [line.split() for name in ("tcp", "tcp6") for path in Path("/proc/net").glob(name) for line in path.open()]
    listening = [row[1] for row in rows if row[1].endswith(f":{server.port:04X}") and row[3] == "0A"]
    assert listening == [f"0100007F:{server.port:04X}"]
    failure("io", "cannot listen", "explore", "--port", str(server.port))


def test_mistakes_on_the_command_line_are_errors(tmp_path):
    failure("io", "none.plait", "explore", str(tmp_path / "none.plait"))
    failure("schedule", "tiled", "explore", "--schedule", "tilde")
    failure("input", "Q", "explore", "--size", "Q=3")
    (tmp_path / "wide.plait").write_text("const GAIN = 2", encoding="utf-16")
    failure("syntax", "UTF-16", "explore", str(tmp_path / "wide.plait"))


def test_it_reads_only_the_file_and_its_imports(tmp_path):
    (tmp_path / "gain.plait").write_text("const GAIN = 2")
    (tmp_path / "private.plait").write_text("hidden words")
    kernel = "kernel k(a: f32[N]) -> (o: f32[N]) { o[i] = GAIN * a[i] }"
    (tmp_path / "k.plait").write_text(f'import "gain.plait"\n{kernel}')
    with serving(tmp_path / "k.plait") as server:
        assert "2 * a[" in server.ask("view", schedule="naive")["nest"]
        for path in ("private.plait", tmp_path / "private.plait"):
            answer = server.ask("view", text=f'import "{path}"\n{kernel}')
            assert (answer["error"]["kind"], "reads only the file" in answer["rendered"]) == ("io", True)
            assert "hidden" not in json.dumps(answer)


def test_a_measurement_has_limits():
    with serving(*ONE_THREAD, "--time-limit", "2", "--memory-limit", "300") as server:
        slow = server.ask("measure", schedule="naive", sizes={"M": 4000, "N": 4000, "K": 1000})["error"]
        assert (slow["kind"], "limit of 2 s" in slow["message"]) == ("limit", True)
    with serving(*ONE_THREAD, "--memory-limit", "300") as server:
        large = server.ask("measure", schedule="naive", sizes={"M": 20000, "N": 20000, "K": 1})["error"]
        assert (large["kind"], "memory" in large["message"]) == ("limit", True)
        assert server.ask("measure", schedule="naive", sizes={"M": 8, "N": 8, "K": 8})["median_s"] > 0


def test_an_endless_while_meets_the_time_limit(tmp_path):
    source = tmp_path / "endless.plait"
    source.write_text("kernel f(a: u8[N]) -> (o: u8) { o = 0; while o != 1 { o += 2 * max(a[k] for k in 0..N) } }")
    with serving(source, "--size", "N=8", *ONE_THREAD, "--time-limit", "1") as server:
        error = server.ask("measure", schedule="naive", sizes={"N": 8})["error"]
        assert (error["kind"], "limit of 1 s" in error["message"]) == ("limit", True)


def test_the_gpu_has_a_floor_a_peak_and_a_cliff(server):
    tiles = [1, 8, 32, 64, 96, 128]
    points = server.ask("sweep", target="gpu-96k", param="TILE", values=tiles)["points"]
    seconds = [point["model"]["estimate_s"] for point in points]
    assert seconds[:5] == sorted(seconds[:5], reverse=True)
    assert seconds[0] > 20 * seconds[4] and seconds[5] > 5 * seconds[4]
    assert [point["model"]["working_set_bytes"] for point in points[4:]] == [72 << 10, 128 << 10]


def test_visits_follow_the_schedule(server):
    plane = {"extent": 4, "down": "i", "across": "j"}
    answer = server.ask("visits", bindings={"TILE": 2}, **plane)
    assert answer["cells"][:6] == [[0, 0], [1, 0], [0, 1], [1, 1], [2, 0], [3, 0]]
    assert (answer["arrows"], answer["out_of_plane"]) == ([], 4 * 4 * 3)
    bordered = "kernel k(a: f32[N]) -> (o: f32[N - 8]) { o[i] = a[i + 8] }"
    assert server.ask("visits", text=bordered, schedule="naive", extent=4)["cells"] == [[i, 0] for i in range(4)]


def test_sliders_change_the_figures(page, server):
    page.open(server)
    assert "vectorized" in page.read("#nest") and "Hot loop ki" in page.read("#counts")
    page.one("[name=VECTORIZE]").click()
    page.settle()
    assert "0..1 vectorized" in page.read("#nest")

    choose(page, "#target", "gpu-96k")
    page.one("[name=TILE]").send_keys(Keys.RIGHT)
    page.settle()
    assert (page.read("#working-set"), page.all(".level.bad")) == ("72 KiB", [])
    before = [page.read(figure) for figure in ("#modelled", "#data", "#roofline")]
    page.one("[name=TILE]").send_keys(Keys.RIGHT)
    page.settle()
    assert (page.read("#working-set"), page.read(".level.bad")) == ("128 KiB", "sharedspills over 96 KiB")
    assert not {page.read(figure) for figure in ("#modelled", "#data", "#roofline")} & set(before)
    assert not page.one("#measure").is_enabled()


def test_a_refusal_appears_with_its_witness(page):
    with serving(ROOT / "docs/diagonal.plait", "--schedule", "skewed", "--size", "N=32,M=32") as server:
        page.open(server)
        assert not page.one("#refusal").is_displayed()
        assert page.all("#visits .arrow") and not page.all("#visits .arrow.bad")
        choose(page, "#schedule", "interchanged")
        assert "reorder(j, i) would change the result" in page.one("#refusal").text
        assert "flow dependence(1, -1)" in page.read("#refusal dl")
        assert page.read("#painted mark").strip() == "A.reorder(j, i)"
        assert page.all("#visits .arrow.bad")


def test_a_measurement_stays_with_what_was_measured(page):
    with serving(ROOT / "examples/blur.plait", "--size", "H=20,W=40", *ONE_THREAD) as server:
        page.open(server)
        assert not page.all(".plot .dot.measured")
        page.one("#measure").click()
        page.settle()
        assert "GFLOP/s" in page.read("#measured")
        assert page.all("#roofline .dot.measured") and len(page.all("#sweep .dot.measured")) == 1
        page.one("[name=W]").send_keys(Keys.UP)
        page.settle()
        assert "not measured" in page.read("#measured") and not page.all(".plot .dot.measured")


def test_markup_stays_text(page, tmp_path):
    markup = "</textarea></script><img src=x onerror='document.title=1'>"
    path = tmp_path / "<img src=x>.plait"
    path.write_text(f"kernel k(a: f32[N]) -> (o: f32[N]) {{ o[i] = a[i] }} # {markup}\n")
    with serving(path) as server:
        page.open(server)
        assert "Proved" in page.read("#status") and markup in page.read("#painted")
        page.execute_script("edit(arguments[0])", path.read_text() + markup[:-1])
        page.one("#text").send_keys(">")
        page.settle()
        page.refresh()
        page.settle()
        assert markup in page.read("#refusal") and path.name in page.read("#file")
        assert (page.all("img"), page.title) == ([], "Plait explorer")
        page.get(server.url.split("?")[0])
        assert "token is missing" in page.read("body")


def test_it_fits_a_phone(page, server):
    page.resize(360, 740)
    page.open(server)
    assert page.execute_script("return document.documentElement.scrollWidth") == 360
    page.resize(1366, 800)


def test_the_page_says_when_its_server_has_gone(page):
    with serving(*ONE_THREAD) as server:
        page.open(server)
        assert not page.one("#gone").is_displayed()
    page.until(page.one("#gone").is_displayed)
    assert "server has stopped" in page.read("#gone") and page.read("#status") == "Server stopped"
