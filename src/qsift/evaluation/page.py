"""``report.html``: one page that explains a run, made from its summary and its files. It loads nothing else."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FileSystemLoader

from qsift import __version__

PAGE = "report.html"
_MOST_ROWS = 40


class _Section(NamedTuple):
    """A part of the page: headings of the summary, and then files, each with its caption. Absent ones are left out."""

    title: str
    headings: tuple[str, ...]
    files: Mapping[str, str] = {}


#: Takes every heading that no other section names.
_MODEL = "The model"
_SECTIONS = (
    _Section("Verdict", ("Winner", "Verdict", "Test")),
    _Section(
        "Settings compared",
        (),
        {
            "settings.png": "Each swept setting against the score.",
            "seeds.csv": "Each setting's mean and standard deviation over its seeds.",
            "features.png": "How often each feature was selected.",
            "curves.png": "The progress of the best jobs.",
        },
    ),
    _Section("Data and split", ("Data", "Split", "Input", "Not scored", "Overlap")),
    _Section(
        _MODEL,
        (),
        {
            "steps.png": "How the search went, on validation rows.",
            "importance.png": "Which features the good sets hold.",
            "kernel.png": "How alike the winner's kernel finds rows of the same class, and of different classes.",
            "losses.png": "The loss after each epoch.",
            "drivers.png": "The columns that raise the scores of flagged rows.",
            "reconstructions.png": "What the circuit fails to restore is what it flags.",
            "circuit.png": "The circuit.",
        },
    ),
    _Section(
        "Results",
        ("Source", "Scores"),
        {
            "baselines.csv": "Every method on the same rows, with 95% intervals. A lead is the first method's.",
            "periods.csv": "Results by period.",
            "periods.png": "The same, over time.",
            "roc.png": "The share of anomalies found, against the share of normal rows flagged.",
            "precision_recall.png": "The share of flags that are right, against the share of anomalies found.",
            "device_comparison.png": "The device's scores against the exact ones.",
        },
    ),
    _Section(
        "Operating point",
        ("Threshold", "Decision", "Value", "Alerts", "Probability"),
        {
            "scores.png": "Rows above the threshold are flagged.",
            "reliability.png": "The probability that the model gives, against the share of rows that were positive.",
        },
    ),
    _Section("Drift", ("Drift",), {"drift.csv": "Each column, and the score, against the training rows."}),
)
#: Headings that a table of the page shows better.
_IN_A_TABLE = ("Baselines", "Leaderboard", "Over seeds", "Other models")


def write_page(folder: Path, title: str, summary: Mapping[str, str]) -> None:
    """Write the page into a folder that holds the run's plots and tables."""
    named = {heading for section in _SECTIONS for heading in section.headings} | {*_IN_A_TABLE}
    sections = []
    for section in _SECTIONS:
        headings = [each for each in summary if each not in named] if section.title == _MODEL else section.headings
        facts = {heading: summary[heading] for heading in headings if heading in summary}
        shown = [
            _exhibit(folder / name, caption) for name, caption in section.files.items() if (folder / name).exists()
        ]
        if facts or shown:
            sections.append({"title": section.title, "facts": facts, "exhibits": shown})
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True)
    page = templates.get_template("page.html.jinja").render(title=title, sections=sections, version=__version__)
    (folder / PAGE).write_text(page, encoding="utf-8")


def _exhibit(path: Path, caption: str) -> dict[str, Any]:
    if path.suffix == ".png":
        return {"caption": caption, "image": b64encode(path.read_bytes()).decode()}
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    if len(table) > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS} of {len(table):,} rows are shown; {path.name} has them all."
    table = table.head(_MOST_ROWS)
    cells = {name: _cells(table, name) for name in table if not _is_interval_end(table, name)}
    header = [name.replace("roc_auc", "ROC AUC").replace("_", " ") for name in cells]
    return {"caption": caption, "header": header, "rows": list(zip(*cells.values(), strict=True))}


def _is_interval_end(table: pd.DataFrame, name: str) -> bool:
    return name.endswith(("_low", "_high")) and name.rpartition("_")[0] in table


def _cells(table: pd.DataFrame, name: str) -> list[tuple[str, str]]:
    """Return each cell's text, and the interval that goes under it, if any."""
    texts = [_text(value) for value in table[name]]
    if f"{name}_low" not in table:
        return [(text, "") for text in texts]
    ends = zip(table[f"{name}_low"], table[f"{name}_high"], strict=True)
    return list(zip(texts, (f"{_text(low)} to {_text(high)}" if low < high else "" for low, high in ends), strict=True))


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 100 else f"{value:,.0f}"
    # The apostrophe keeps a spreadsheet from running the text, and a page needs none.
    return str(value)[1:] if str(value).startswith(("'=", "'+", "'-", "'@")) else str(value)
