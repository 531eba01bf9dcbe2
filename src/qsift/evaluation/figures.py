"""The look that all plots share."""

from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

QUANTUM = "#5b3cc4"
NORMAL = "#2a7fb8"
ANOMALOUS = "#d9541e"
#: Colours for the other methods or runs in a plot, told apart with colour blindness too.
OTHERS = ("#009e73", "#e69f00", "#56b4e9", "#cc79a7", "#777777", "#d55e00", "#0072b2", "#b5a400", "#000000")


class _Figure(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Lay the figure out here, since Matplotlib would draw all of it an extra time to do so."""
        if layout := self.get_layout_engine():
            layout.execute(self)
            self.set_layout_engine(None)
        super().savefig(*arguments, **options)


def new_figure(width: float = 6.4, height: float = 4.4) -> Figure:
    """Return a figure that pyplot does not know of, so that no global state is touched."""
    figure = _Figure(figsize=(width, height), dpi=110, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def plain(text: object) -> str:
    """Return users' text so that Matplotlib draws it as typed, not as mathematics."""
    return str(text).replace("$", r"\$")


def short(name: object) -> str:
    """Return a column's name as a `plain` label of one short line."""
    text = " ".join(str(name).split())
    return plain(text if len(text) <= 28 else f"{text[:27]}…")
