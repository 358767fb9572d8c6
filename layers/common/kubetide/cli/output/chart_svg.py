"""Charts as one SVG picture."""

from collections.abc import Iterator, Sequence
from html import escape

from kubetide.cli.output.chart import Bar, Chart, day_label, number
from kubetide.model.text import printable

_WIDTH, _LEFT, _PLOT, _ROW, _HEAD, _FOOT = 940, 130, 720, 38, 62, 58
_STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#1f2937}.title{font-size:16px;font-weight:600}"
    ".faint{fill:#6b7280;font-size:12px}.count{fill:#1f2937;font-size:11px}line{stroke:#e5e7eb}"
    ".number{fill:#60a5fa}.baseline{fill:#5eead4}.keep{fill:#d1d5db}"
)


def svg_of(charts: Sequence[Chart]) -> str:
    parts, top = [], 0
    for chart in charts:
        parts += [f'<g transform="translate(0 {top})">', *_chart(chart), "</g>"]
        top += _HEAD + _ROW * len(chart.days) + _FOOT
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}" viewBox="0 0 {_WIDTH} {top}">'
    background = '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    return "\n".join((head, f"<style>{_STYLE}</style>", background, *parts, "</svg>\n"))


def _chart(chart: Chart) -> Iterator[str]:
    bottom, peak = _HEAD + _ROW * len(chart.days), chart.peak
    yield _text(16, 28, f"{chart.name} ({chart.zone})", "title")
    yield _text(_WIDTH - 16, _HEAD - 26, chart.unit, "faint", "end")
    for hour in range(0, 25, 3):
        x = _x(hour * 60)
        yield f'<line x1="{x}" x2="{x}" y1="{_HEAD - 4}" y2="{bottom}"/>'
        yield _text(x, _HEAD - 10, f"{hour:02}:00", "faint", "middle")
    for row, (day, bars) in enumerate(chart.days.items(), start=1):
        floor = _HEAD + _ROW * row
        yield f'<line x1="{_LEFT}" x2="{_LEFT + _PLOT}" y1="{floor}" y2="{floor}"/>'
        yield _text(16, floor - 10, day_label(day))
        yield _text(_WIDTH - 16, floor - 10, number(chart.replica_hours(bars)), anchor="end")
        for bar in bars:
            yield from _bar(bar, chart.count(bar.desired), peak, floor, chart.taints)
        if holiday := chart.holidays.get(day):
            yield _text(_LEFT + 4, floor - 10, holiday, "faint")
    yield _text(16, bottom + 24, f"{chart.summary()}.")
    if assumption := chart.assumption():
        yield _text(16, bottom + 43, f"{assumption}.", "faint")


def _bar(bar: Bar, count: int, peak: int, floor: int, taints: str) -> Iterator[str]:
    if count == 0:
        return
    left, right = _x(bar.first_minute), _x(bar.first_minute + bar.minutes)
    height = round(max(3, (_ROW - 5) * count / peak), 1)
    style = (
        "keep"
        if bar.desired is None
        else "baseline"
        if bar.desired.or_baseline and count > bar.desired.floor
        else "number"
    )
    yield f'<rect class="{style}" x="{left}" y="{floor - height:g}" width="{right - left}" height="{height}"/>'
    label = f"baseline ({count})" if style == "baseline" else "keep" if style == "keep" else taints or str(count)
    if right - left >= 7 * len(label):
        yield _text((left + right) / 2, floor - (4 if height > 15 else height + 3), label, "count", "middle")


def _x(minute: int) -> float:
    return _LEFT + minute * _PLOT / (24 * 60)


def _text(x: float, y: float, text: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" class="{style}" text-anchor="{anchor}">{escape(printable(text))}</text>'
