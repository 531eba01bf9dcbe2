"""The picture of a winner's kernel, and what it says about that kernel."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from qsift.evaluation.figures import QUANTUM, new_figure, save
from qsift.evaluation.outcome import Outcome
from qsift.kernels.diagnostics import Diagnostics, diagnose
from qsift.kernels.scorer import KernelScorer
from qsift.kernels.solvers.least_squares import spaced_rows

#: The rows of the sample, up to half of them of the rarer class.
_ROWS = 128
#: A kernel whose alignment with an RBF kernel reaches this is called all but classical.
_CLASSICAL = 0.9
#: Entries that vary less than this need over ten thousand shots each to be told apart.
_CONCENTRATED = 1e-4


def report_kernel(outcome: Outcome, scorer: KernelScorer, X: np.ndarray, positive: np.ndarray, folder: Path) -> None:
    """Draw and describe the exact kernel on a sample of these encoded rows, which it was not fitted on."""
    rows = spaced_rows(positive, _ROWS)
    rows = rows[np.lexsort((scorer.scores(X[rows]), positive[rows]))]
    angles, labels, kernel = scorer.angles(X[rows]), positive[rows], scorer.kernel
    points = kernel.points(angles)
    gram = kernel.between(points, points)
    found = diagnose(gram, angles, labels)
    save(kernel_figure(gram, labels, found, kernel.name), folder / "kernel.png")
    outcome.metrics |= {f"kernel_{name}": value for name, value in found._asdict().items()}
    outcome.summary["Kernel"] = _kernel_lines(found, kernel.name, len(rows))


def kernel_figure(gram: np.ndarray, positive: np.ndarray, found: Diagnostics, name: str) -> Figure:
    """The matrix with the negative rows first, and the spread of its entries within and between the classes."""
    figure = new_figure(8.4, 4.2)
    matrix, spread = figure.subplots(1, 2, width_ratios=[3, 2])
    figure.colorbar(matrix.imshow(gram, vmin=0, vmax=1, cmap="viridis", interpolation="none"), shrink=0.8)
    negatives = int((~positive).sum())
    matrix.axhline(negatives - 0.5, color="white", linewidth=1)
    matrix.axvline(negatives - 0.5, color="white", linewidth=1)
    middles, names = [negatives / 2, (negatives + len(gram)) / 2], ["Negative", "Positive"]
    matrix.set_xticks(middles, names)
    matrix.set_yticks(middles, names, rotation=90, va="center")
    matrix.set(title=f"The winner's {name} kernel", xlabel=f"{len(gram)} validation rows, by class and then by score")

    first, second = np.triu_indices(len(gram), 1)
    entries, within, bins = gram[first, second].clip(0, 1), positive[first] == positive[second], np.linspace(0, 1, 26)
    spread.hist(entries[within], bins.tolist(), color=QUANTUM, alpha=0.6, label="Same class")
    spread.hist(entries[~within], bins.tolist(), color="black", histtype="step", label="Different classes")
    title = f"Alignment {found.label_alignment:.2f} with the labels,\n{found.rbf_alignment:.2f} with an RBF kernel"
    spread.set(title=title, xlabel="Kernel of two rows", ylabel="Pairs", xlim=(0, 1))
    spread.legend()
    return figure


def _kernel_lines(found: Diagnostics, name: str, rows: int) -> str:
    lines = [
        f"{name}; alignment {found.label_alignment:.2f} with the labels; "
        f"entries {found.mean:.2f} ± {found.variance**0.5:.2g} on {rows} validation rows",
        f"closest RBF kernel: alignment {found.rbf_alignment:.2f}, geometric difference "
        f"{found.geometric_difference:.1f} (at most {rows**0.5:.0f})",
    ]
    if found.rbf_alignment >= _CLASSICAL:
        lines.append("This kernel is all but classical: expect an RBF kernel on the same features to do as well.")
    if found.variance < _CONCENTRATED:
        lines.append("It is concentrated: all pairs of rows look alike. Try another bandwidth, or fewer features.")
    return "\n".join(lines)
