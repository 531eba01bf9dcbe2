import warnings

import numpy as np
import pytest
from PIL import Image

from qsift.curves import Curve
from qsift.evaluation import plots
from qsift.evaluation.circuit_plot import Drawing, DrawnGate, save_circuit, whole_circuit_figure
from qsift.evaluation.figures import also_saving, new_figure, save


def test_a_tall_figure_with_chinese_names_is_drawn_whole_and_copied_when_asked(tmp_path, caplog):
    figure = new_figure(4, 9)
    figure.subplots().set_yticks([0, 1], ["交易金额", "거래 ω"], weight="bold")
    with warnings.catch_warnings(action="error"), also_saving(tmp_path, "pdf"):  # a missing glyph warns
        save(figure, tmp_path / "asked.png")
    save(figure, tmp_path / "plain.png")
    assert {path.name for path in tmp_path.iterdir()} == {"asked.png", "asked.pdf", "plain.png"}
    assert Image.open(tmp_path / "asked.png").height <= 530
    assert "findfont" not in caplog.text


def test_the_vector_copy_of_a_circuit_has_every_gate(tmp_path):
    layer = [DrawnGate("ry", (0,), 0.5), DrawnGate("ry", (1,), 0.25), DrawnGate("cz", (0, 1))]
    drawing = Drawing(layer * 20, ["q0", "q1"], ["trash", "kept"], "line")
    with also_saving(tmp_path, "svg"):
        save_circuit(drawing, tmp_path)
    assert (tmp_path / "circuit.svg").read_text().count("<!-- RY -->") == 40
    boxes = [text.get_position() for text in whole_circuit_figure(*drawing).axes[0].texts if "RY" in text.get_text()]
    assert len(set(boxes)) == 40


def test_many_long_names_stay_inside_a_roc_plot_that_magnifies_a_few():
    rng = np.random.default_rng(0)
    labels = np.arange(200) < 50
    name = "circuit.layers=12 optimizer.schedule=piecewise detector.encoding=amplitude optimizer.lr=0.0123 seed="
    figure = plots.roc_figure({f"{name}{k}": Curve.of(labels, rng.normal(labels * 2.0)) for k in range(10)}, "ROC")
    figure.draw_without_rendering()
    legend = figure.legends[0].get_window_extent()
    assert 0 <= legend.x0 < legend.x1 <= figure.bbox.width
    assert len(figure.axes[1].lines) == 4
    assert figure.axes[1].get_xlim()[1] == pytest.approx(0.05)
