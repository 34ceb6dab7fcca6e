"""The report, as a value that shows in a notebook."""

import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .drawing.page import Section


@dataclass
class Report:
    """What `hsde report` draws. On other ranks than the first, it is empty."""

    warnings: list[str] = field(default_factory=list)
    """What looks wrong with the fit, and what to do."""
    pictures: dict[str, "Section"] = field(default_factory=dict, repr=False)
    """By name, such as "series" or "flow". Each shows in a notebook."""
    page: str = field(default="", repr=False)
    """All of it, as HTML that needs no other file."""

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe sandbox srcdoc="{html.escape(self.page)}" style="{style}"></iframe>'


def draw(report: Report, results: Path, numbers: Path) -> None:
    from .drawing.page import write_report  # matplotlib is slow to import

    found, sections = write_report(results, numbers, numbers.parent)
    report.warnings = [f"{finding.headline} {finding.advice}" for finding in found]
    report.pictures = {section.name: section for section in sections}
    report.page = (numbers.parent / "report.html").read_text(encoding="utf-8")
