import re
from html import unescape

import pandas as pd
from matplotlib.figure import Figure

from qsift.data.output import write_chunks
from qsift.evaluation.page import write_page

HOSTILE = '=<script>document.title = "x"</script><img src="x">{{ 7 * 7 }}'


def test_the_page_leads_with_the_verdict_holds_everything_and_keeps_text_as_text(tmp_path):
    table = {"method": ["Own", HOSTILE], "roc_auc": [0.9, 0.8], "roc_auc_low": [0.85, 0.7], "roc_auc_high": [0.95, 0.9]}
    write_chunks(tmp_path / "baselines.csv", [pd.DataFrame(table)])
    Figure((1, 1)).savefig(tmp_path / "roc.png")
    summary = {"Data": HOSTILE, "Something new": "told", "Threshold": "recall 0.5", "Verdict": "Ahead"}
    write_page(tmp_path, HOSTILE, summary)

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    titles = ["Verdict", "Data and split", "The model", "Results", "Operating point", "Limits"]
    assert re.findall("<h2>(.*)</h2>", page) == titles
    assert "<script" not in page and unescape(page).count(f">{HOSTILE}<") == 4
    assert "0.9000<small>0.8500 to 0.9500" in page and "told" in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"]
