"""Plot purity against inverse purity, as the PPMI mixture's temperature τ varies."""

import io
from statistics import fmean
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verbspark.experiments.cells import Cell, group_cells
from verbspark.experiments.grid import Grid


def plot_purity(grid: Grid, cells: list[Cell]) -> dict[str, bytes]:
    """Plot `cells` with a panel per gold file and corpus of `grid`. Return files by extension."""
    curve_titles = {
        model.title: model.format_title("temperature")
        for model in grid.class_models
        if "temperature" in model.varied_settings
    }
    points = [
        cell | {"curve": curve_titles[cell["classes_model"]]}
        for cell in cells
        if cell["classes_model"] in curve_titles
    ]
    panels = group_cells(points, ["gold", "corpus"])
    row_count = len(grid.options.gold)
    column_count = max(len(panels) // row_count, 1)
    files = {}
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(4.8 * column_count, 4 * row_count), layout="constrained")
        all_axes = figure.subplots(row_count, column_count, squeeze=False).flat
        for axes, ((gold, corpus), panel_cells) in zip(all_axes, panels, strict=False):
            _plot_panel(axes, panel_cells)
            axes.set(title=f"{corpus}, scored on {gold}")
            axes.set(xlabel="inverse purity (iPU)", ylabel="purity (mPU)")
        for extension in ("png", "pdf"):
            figure.savefig(file := io.BytesIO(), format=extension, dpi=110)
            files[extension] = file.getvalue()
    return files


def _plot_panel(axes: Axes, cells: list[Cell]) -> None:
    for index, (titles, curve_cells) in enumerate(group_cells(cells, ["senses_model", "curve"])):
        points = sorted(
            (
                seed_cells[0]["settings"]["temperature"],
                fmean(cell["class_ipu"] for cell in seed_cells),
                fmean(cell["class_mpu"] for cell in seed_cells),
            )
            for _, seed_cells in group_cells(curve_cells, ["classes_model"])
        )
        _, inverse_purities, purities = zip(*points, strict=True)
        (line,) = axes.plot(inverse_purities, purities, "o-", markersize=4, label="; ".join(titles))
        offset = 6 if index % 2 else -6
        style: dict[str, Any] = {
            "color": line.get_color(),
            "ha": "left" if offset > 0 else "right",
            "va": "center",
        }
        for temperature, x, y in (points[0], points[-1]):  # more labels would overlap
            axes.annotate(
                f"τ = {temperature:g}", (x, y), (offset, 0), textcoords="offset points", **style
            )
    baseline = next(iter(cells[0]["baselines"].values()))
    axes.plot(baseline["class_ipu"], baseline["class_mpu"], "k*", label="one class per verb")
    axes.grid(alpha=0.3)
    axes.margins(0.35, 0.08)
    axes.legend(fontsize=7)
