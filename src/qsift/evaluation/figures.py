"""The look that all plots share, and how they are saved."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from unicodedata import east_asian_width

from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

QUANTUM = "#5b3cc4"
NORMAL = "#2a7fb8"
ANOMALOUS = "#d9541e"
#: Colours for the other methods or runs in a plot, told apart with colour blindness too.
OTHERS = ("#009e73", "#e69f00", "#56b4e9", "#cc79a7", "#777777", "#d55e00", "#0072b2", "#b5a400", "#000000")

_DPI = 110
_EAST_ASIAN_FAMILY = "Noto Sans CJK JP"
#: What the artifact pane of MLflow's UI shows without scrolling, in a window of 1280 x 800.
_PANE_PIXELS = 530
#: For each folder of a running job, the format that its figures are also saved in.
_VECTOR_FORMATS: dict[Path, str | None] = {}
#: For each folder of a running job, what takes its figures in place of `render`.
_QUEUES: dict[Path, Callable[[Figure, list[Path]], None]] = {}


def new_figure(width: float = 6.4, height: float = 4.4) -> Figure:
    """Return a figure that pyplot does not know of, so that no global state is touched."""
    figure = Figure(figsize=(width, height), dpi=_DPI, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


@contextmanager
def also_saving(folder: Path, vector_format: str | None) -> Iterator[None]:
    """For the length of the block, give each figure saved in ``folder`` a copy as ``svg`` or ``pdf``."""
    _VECTOR_FORMATS[folder] = vector_format
    try:
        yield
    finally:
        del _VECTOR_FORMATS[folder]


def vector_path(path: Path) -> Path | None:
    """Return where the copy of this PNG goes, if `also_saving` asks for one."""
    suffix = _VECTOR_FORMATS.get(path.parent)
    return path.with_suffix(f".{suffix}") if suffix else None


@contextmanager
def rendering_meanwhile(folder: Path, elsewhere: Executor) -> Iterator[None]:
    """Have the figures that are saved in ``folder`` rendered ``elsewhere``.

    When the block ends, this process takes its share of those that are still waiting, from the far end.
    """
    queued: dict[Future[None], tuple[Figure, list[Path]]] = {}

    def enqueue(figure: Figure, paths: list[Path]) -> None:
        queued[elsewhere.submit(render, figure, paths)] = figure, paths

    _QUEUES[folder] = enqueue
    try:
        yield
        for future in reversed(queued):
            if future.cancel():
                render(*queued[future])
            else:
                future.result()
    finally:
        del _QUEUES[folder]
        wait([future for future in queued if not future.cancel()])  # After an error, none may write any more.


def save(figure: Figure, path: Path) -> None:
    """Save a figure as a PNG that fits the UI's artifact pane, and as the copy that `also_saving` asks for."""
    copy = vector_path(path)
    write(figure, [path, copy] if copy else [path])


def write(figure: Figure, paths: list[Path]) -> None:
    """Write these files of one folder: now, or by the end of `rendering_meanwhile`."""
    _QUEUES.get(paths[0].parent, render)(figure, paths)


def render(figure: Figure, paths: list[Path]) -> None:
    """Write each file in the format that its name gives."""
    FigureCanvasAgg(figure)
    for text in figure.findobj(Text):
        if any(east_asian_width(letter) in ("W", "F", "H") for letter in text.get_text()):
            text.set_fontfamily([*text.get_fontfamily(), _east_asian_font()])
    if layout := figure.get_layout_engine():  # left to `savefig`, laying out would draw everything an extra time
        layout.execute(figure)
        figure.set_layout_engine(None)
    for path in paths:
        figure.savefig(path, dpi=min(_DPI, _PANE_PIXELS / figure.get_figheight()))


@cache
def _east_asian_font() -> str:
    """Return a font with the Chinese, Japanese and Korean characters, which Matplotlib's own fonts lack."""
    path = str(files("noto_cjk_sans_jp_regular") / "NotoSansCJKjp-Regular.otf")
    for weight in (400, 700):  # Bold text takes the same glyphs, since Matplotlib complains of a missing weight.
        entry = font_manager.FontEntry(fname=path, name=_EAST_ASIAN_FAMILY, weight=weight, size="scalable")
        font_manager.fontManager.ttflist.append(entry)
    return _EAST_ASIAN_FAMILY


def letter_widths(text: str) -> int:
    """Return a text's width in Latin letters. An East Asian character takes two."""
    return sum(2 if east_asian_width(letter) in ("W", "F") else 1 for letter in text)


def plain(text: object) -> str:
    """Return users' text so that Matplotlib draws it as typed, not as mathematics."""
    return str(text).replace("$", r"\$")


def short(name: object) -> str:
    """Return a column's name as a `plain` label of one short line."""
    text = " ".join(str(name).split())
    return plain(text if len(text) <= 28 else f"{text[:27]}…")
