import gc
import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from sizes import sized

from streameval.accumulators import intake
from streameval.state.exact import tally

# Shrinking a failing history takes minutes. Ask for it with --hypothesis-profile=default.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

os.environ["MPLBACKEND"] = "agg"
# Otherwise each of the many subprocesses compiles the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA


@pytest.fixture
def small_stage(monkeypatch):
    """A few rows then go through flushes, run merges and checks for repeats."""
    monkeypatch.setattr(intake, "STAGE_BYTES", 1200)
    monkeypatch.setattr(tally, "FEW_VALUES", 8)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. Bytes or text stand for a file that holds them."""
    from streameval.cli.commands import run  # the GPU tests need none of its dependencies

    monkeypatch.chdir(tmp_path)

    def call(*arguments, table=None, status=0):
        if table is not None:
            Path("t[1].csv").write_bytes(table if isinstance(table, bytes) else table.encode())
            arguments = ("eval", "t[1].csv", *arguments)
        found = run([*map(str, arguments)])
        call.out, call.err = capsys.readouterr()
        assert found == status, call.err
        if status == 2:
            assert (call.out, call.err.count("\n")) == ("", 1)
            return call.err
        return (
            json.loads(call.out, parse_constant=pytest.fail) if "--json" in arguments else call.out
        )

    return call


@pytest.fixture(scope="module")
def browser(request):
    """One headless browser for a module. It cannot serve a whole session, because Playwright
    keeps an event loop running, which would break `asyncio.run` in other tests."""
    api = pytest.importorskip("playwright.sync_api")
    program = request.config.getoption("--browser-program")
    if not (path := shutil.which(program)):
        pytest.skip(f"needs {program}")
    with api.sync_playwright() as playwright:
        if "firefox" in program:  # this channel drives a stock Firefox, through WebDriver BiDi
            browser = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A tab with its own storage. `requested` lists its URLs, and a script error fails the test."""
    page, errors = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.requested = []
    page.on("request", lambda request: page.requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


def pytest_addoption(parser):
    parser.addoption(
        "--without-frameworks",
        action="store_true",
        help="under STREAMEVAL_NO_SKIPS, allow the skips of tests whose package is not installed",
    )
    parser.addoption("--list-skipped", type=Path, help="write the skipped tests' ids to this file")
    parser.addoption(
        "--browser-program",
        default="chromium",
        help="the browser for the tests of pages: chromium or firefox-esr",
    )


def pytest_collection_modifyitems(config, items):
    """By default, leave out some cases of the costly tests. At full size, all of them run."""
    cases = Counter()

    def is_quick(item):
        test = item.nodeid.partition("[")[0]
        cases[test] += 1
        if marker := item.get_closest_marker("sampled"):
            return (cases[test] - 1) % marker.args[0] == marker.kwargs.get("first", 0)
        return not item.get_closest_marker("full_size_only")

    left_out = sized({item for item in items if not is_quick(item)}, set())
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))


def pytest_collection_finish():
    """The garbage collector need not walk the imported libraries again and again."""
    gc.freeze()


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        return
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if path := session.config.getoption("--list-skipped"):
        ids = {report.nodeid for report in reporter.stats.get("skipped", [])}
        path.write_text("\n".join(sorted(ids)))
    excuses = ["needs a GPU"]
    if session.config.getoption("--without-frameworks"):
        excuses.append("No module named")  # as pytest.importorskip puts it
    skipped = [
        report
        for report in reporter.stats.get("skipped", [])
        if not any(excuse in str(report.longrepr) for excuse in excuses)
    ]
    if os.environ.get("STREAMEVAL_NO_SKIPS") and skipped:
        reporter.write_line("\nSTREAMEVAL_NO_SKIPS is set, and tests were skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
