import os
import re
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from qsift.errors import QsiftError
from qsift.tracking.store import connect, require_logged_models
from qsift.tracking.ui import runs_link

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
OFFLINE = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
#: The texts of the table's cells whose middle can be seen without scrolling.
VISIBLE_CELLS = """return [...document.querySelectorAll(".ag-cell")].filter((cell) => {
    const box = cell.getBoundingClientRect();
    return cell.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}).map((cell) => cell.innerText).join(" ")"""
FORGET_THE_VIEW = 'for (const key of Object.keys(localStorage)) if (key.includes("Page-")) localStorage.removeItem(key)'


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    flags = [*OFFLINE.split(), "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    if os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        window = {"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", window)
        driver.execute_cdp_cmd("Network.enable", {})
        # MLflow's assistant looks for language models on this machine, which is no business of a test.
        driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/assistant/*"]})
        yield driver


@pytest.mark.skipif(not ((CHROMIUM and DRIVER) or os.environ.get("CI")), reason="needs chromium and chromedriver")
def test_the_ui_shows_a_sweeps_answer_at_once_and_keeps_it(
    qsift, store, quick, loopback_server, browser, wait_for, monkeypatch
):
    def shows(*texts):
        wait_for(lambda: all(text in browser.find_element(By.TAG_NAME, "body").text for text in texts), 60)

    def shows_the_answer():
        answer = [
            str(parent.data.metrics["test_roc_auc"])[:5].removesuffix(".0"),
            parent.data.tags["selected_features"],
        ]
        wait_for(lambda: all(text in browser.execute_script(VISIBLE_CELLS) for text in answer), 60)

    with loopback_server("qsift ui --port {port}") as (_, url):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)  # it is a tracking server like any other
        printed = qsift(f"{quick['select']} -m selection.C=1,2 register=claims alias=champion").out
        (parent,) = store.search_runs(["0"], "tags.job = 'select sweep'")

        browser.get(f"{url}/qsift/0")
        shows_the_answer()
        browser.refresh()
        shows_the_answer()
        browser.find_element(By.PARTIAL_LINK_TEXT, "sweep select claims").click()
        shows("Winner", "ROC AUC")
        browser.back()
        shows_the_answer()

        browser.execute_script(FORGET_THE_VIEW)
        browser.get("about:blank")
        browser.get(re.search(r"^UI +(http\S+)$", printed, re.MULTILINE)[1])
        shows_the_answer()
        browser.find_element(By.XPATH, "//button[.='Override saved view']").click()
        browser.refresh()
        shows_the_answer()

        browser.get(f"{url}/#/experiments/0/runs/{parent.data.tags['best_run']}/artifacts/report.html")
        browser.switch_to.frame(wait_for(lambda: browser.find_elements(By.TAG_NAME, "iframe"))[0])
        shows("Better than chance")
        browser.switch_to.default_content()
        browser.find_element(By.CSS_SELECTOR, "[aria-label='importance.png']").click()
        image = "return [...document.images].find((i) => i.naturalWidth > 500)?.getBoundingClientRect().bottom"
        assert wait_for(lambda: browser.execute_script(image)) <= 800
        browser.get(f"{url}/#/models/claims")
        shows("Version 2", "champion")


def test_a_taken_port_is_refused_and_no_link_is_printed(qsift):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = qsift(f"ui --port {taken.getsockname()[1]}", check=False)
    assert (result.status, result.out) == (1, "")
    assert "--port: cannot listen" in result.err


def test_a_servers_link_holds_no_password():
    link = runs_link("https://me:p@ss@mlflow.example/team/", "7")
    assert link.startswith("https://mlflow.example/team/#/experiments/7/runs?")


def test_a_server_from_before_mlflow_3_is_refused():
    class KnowsNoLoggedModels(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(404)

        def do_GET(self):
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), KnowsNoLoggedModels) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with pytest.raises(QsiftError, match="came with MLflow 3"):
                require_logged_models(connect(f"http://127.0.0.1:{server.server_port}"), "0")
        finally:
            server.shutdown()
