"""Keep the table and the chart of ``docs/performance.md``."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.harness import CASES, OURS, Case, Measure, speedup

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
_START, _END = "<!-- table -->\n", "<!-- end of table -->"
_HEADER = (
    "| Case | Work | Ours | Peer | Ratio | Target | Peak MB: ours, peer | Score: ours, peer |\n"
    "| --- | --- | --: | --- | --: | --: | --- | --- |\n"
)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def table_row(case: Case, metric: str, measures: dict[str, Measure]) -> str:
    peer, ratio = speedup(case, measures)
    ours, theirs = measures[OURS], measures[peer]
    cells = [
        f"`{case.name}`",
        case.description,
        duration(ours.seconds),
        f"{peer} {duration(theirs.seconds)}",
        f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×",
        "" if case.target is None else f"{case.target:g}×" + " (short)" * (ratio < case.target),
        f"{ours.megabytes:.0f}, {theirs.megabytes:.0f}",
        "" if ours.score is None else f"{metric} {ours.score:.4g}, {theirs.score:.4g}",
    ]
    return f"| {' | '.join(cells)} |\n"


def update(name: str, row: str) -> None:
    """Replace one case's row, keep the others, and draw the chart again."""
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(_START)
    table, _, after = rest.partition(_END)
    rows = {line.split("`")[1]: line for line in table.splitlines(True) if line.startswith("| `")}
    rows[name] = row
    kept = {name: rows[name] for name in CASES if name in rows}
    text = f"{before}{_START}\n{_HEADER}{''.join(kept.values())}\n{_END}{after}"
    PAGE.write_text(text, encoding="utf-8")
    _draw({name: row.split("|")[5] for name, row in kept.items() if CASES[name].target})


def _draw(cells: dict[str, str]) -> None:
    ratios = [float(cell.strip(" ×")) for cell in cells.values()]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "briskfit", "font.size": 8}):
        figure = Figure(figsize=(7, 0.8 + 0.17 * len(cells)), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(list(cells), [ratio - 1 for ratio in ratios], left=1, color="#2a7ab0")
        axes.bar_label(bars, list(cells.values()))
        axes.set(xscale="log", xlabel="the peer's time divided by briskfit's")
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.margins(x=0.1, y=0.01)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})
