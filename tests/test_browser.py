import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from qsift.tracking.ui import runs_page

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
OFFLINE = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    flags = [*OFFLINE.split(), "window-size=2200,1200", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.mark.skipif(not ((CHROMIUM and DRIVER) or os.environ.get("CI")), reason="needs chromium and chromedriver")
def test_the_ui_shows_a_sweep_its_scores_its_plots_and_the_registry(
    qsift, store, quick, loopback_server, browser, wait_for
):
    qsift(f"{quick['train']} -m seed=0,1 register=claims alias=champion")
    child = store.search_runs(["0"], "params.`cfg.seed` = '1'")[0]

    def shows(page, *texts):
        browser.get(url + page)
        wait_for(lambda: all(text in browser.find_element(By.TAG_NAME, "body").text for text in texts), 60)

    with loopback_server("qsift ui --port {port}") as (_, url):
        shows(runs_page("0"), "sweep train claims", "test_roc_auc")
        run_page = f"/#/experiments/0/runs/{child.info.run_id}"
        shows(run_page, child.info.run_name, child.inputs.dataset_inputs[0].dataset.digest, "train_loss", "ROC AUC")
        shows(f"{run_page}/artifacts/roc.png", "baselines.csv")
        assert wait_for(lambda: browser.execute_script("return [...document.images].some(i => i.naturalWidth > 900)"))
        shows("/#/models/claims", "Version 2", "champion")
