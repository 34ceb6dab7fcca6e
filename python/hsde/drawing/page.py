"""Puts the pictures, the warnings and the tables on one page."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import jinja2
import matplotlib.style

from . import dynamics, flow, parts, residuals, series, skill, spectra, tables, training
from .findings import Finding, findings
from .run import LeftOut, Run
from .style import SETTINGS, Picture
from .typeset import typeset

# The name of each file, with its title and what draws it.
PICTURES: dict[str, tuple[str, Callable[[Run], Picture]]] = {
    "series": ("Data, posterior and forecast", series.series),
    "channels": ("All channels", series.all_channels),
    "parts": ("Trend, cycles and the rest", parts.parts),
    "flow": ("Flow and sample paths", flow.flow),
    "dynamics": ("Fixed points and cycles", dynamics.dynamics),
    "skill": ("Forecast skill", skill.skill),
    "autocorrelation": ("Autocorrelations", spectra.autocorrelation),
    "spectrum": ("Spectra", spectra.spectrum),
    "residuals": ("Residuals and coverage", residuals.residuals),
    "training": ("Training", training.training),
}


@dataclass(frozen=True)
class Section:
    """A picture of the report. It shows in a notebook."""

    name: str
    title: str
    caption: str
    image: str = field(repr=False)  # a PNG file in base 64

    def save(self, path: str | Path) -> None:
        """As a PNG file."""
        Path(path).write_bytes(self._repr_png_())

    def _repr_png_(self) -> bytes:
        return base64.b64decode(self.image)


def write_whole(path: Path, content: bytes) -> None:
    """Under a name that the next job removes, until it is whole."""
    partial = path.with_name(f".hsde-partial-{path.name}")
    partial.write_bytes(content)
    partial.replace(path)


def draw_sections(run: Run, out: Path) -> tuple[list[Section], dict[str, list[str]]]:
    """Also returns the titles of the pictures that are left out, by the reason."""
    sections = []
    left_out: dict[str, list[str]] = {}
    for name, (title, draw) in PICTURES.items():
        try:
            picture = draw(run)
        except LeftOut as reason:
            if reason.args:
                left_out.setdefault(str(reason), []).append(title)
            continue
        png = io.BytesIO()
        picture.figure.savefig(png, format="png")
        write_whole(out / f"{name}.png", png.getvalue())
        image = base64.b64encode(png.getvalue()).decode()
        sections.append(Section(name, title, picture.caption, image))
    return sections, left_out


def write_report(results: Path, numbers: Path, out: Path) -> tuple[list[Finding], list[Section]]:
    """Writes report.html and the PNG files in `out`, and returns what the page shows."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    with (
        h5py.File(results, locking=False) as file,
        matplotlib.style.context(["default", SETTINGS]),
        # Constant channels, or letters that the font lacks, are for the pictures to show.
        warnings.catch_warnings(action="ignore"),
    ):
        run = Run(file, numbers)
        found = findings(run)
        written = run.setting("model.equations", "")
        sections, left_out = draw_sections(run, out)
        page = templates.get_template("page.html").render(
            name=run.folder.name,
            findings=found,
            facts=tables.facts(run),
            candidates=tables.candidates(run),
            written=typeset(written, run.state_names),
            equations=run.computed_text("equations.txt").removeprefix(written),
            coefficients=tables.coefficients(run),
            sections=sections,
            left_out=left_out,
            scores=tables.forecast_scores(run),
            notices=run.notices("scores.json"),
            deck=run.deck_text,
            version=file["versions/hsde"][()].decode(),
        )
    write_whole(out / "report.html", page.encode(errors="replace"))
    return found, sections
