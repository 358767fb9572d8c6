"""A report for a spreadsheet. It has no row for the total, which a sum over a column would count twice."""

import csv
import io

from kubetide.model.text import printable
from kubetide.reporting.savings.report import SavingsReport

_STARTS_A_FORMULA = ("=", "+", "-", "@")


def csv_of(report: SavingsReport) -> str:
    text = io.StringIO()
    columns = [(figure, name) for figure, each in report.total.model_dump().items() for name in each]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["key", *(f"{figure}.{name}" for figure, name in columns), "currency"])
    for item in (each.model_dump() for each in report.items):
        writer.writerow([_as_text(item["key"]), *(item[figure][name] for figure, name in columns), report.currency])
    return text.getvalue()


def _as_text(name: str) -> str:
    """Some spreadsheets split a row at semicolons, whatever the quotes say."""
    parts = printable(name).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_STARTS_A_FORMULA) else part for part in parts)
