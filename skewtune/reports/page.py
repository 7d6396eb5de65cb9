"""Template rendering, plot style and SVG export for every report."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from skewtune.reports import text

#: Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#8c6d31")
INK, MUTED, RULE = "#1c2530", "#66717e", "#e2e6ea"

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "font.size": 9.5,
    "grid.color": RULE,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "skewtune",
    "text.color": INK,
    # A name such as "$x$" is the user's text, not a formula.
    "text.parse_math": False,
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
}


@dataclass(frozen=True)
class Plot:
    """A finished plot. Templates show it with the ``plot`` macro of ``macros.html``."""

    name: str
    svg: str

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@contextmanager
def create_figure(width: float = 9.0, height: float = 3.6) -> Iterator[Figure]:
    """Yield a figure, sized in inches, in the report style. Call `export_plot` in the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib does not know.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield Figure(figsize=(width, height), layout="constrained")


def export_plot(figure: Figure, name: str) -> Plot:
    """Turn a figure into a plot that is saved as ``NAME.svg``."""
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(name, buffer.getvalue())


def render_page(template: str, **context: Any) -> str:
    """Fill a template of ``templates/``, escaping every value. Pages extend ``base.html``."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "thousands": "{:,}".format,
        "interval": text.format_interval,
        "number": text.format_number,
        "p_statement": text.format_p_statement,
        "p_value": text.format_p_value,
        "percent": text.format_percent,
        "significant": text.format_significant,
    }
    environment.tests["missing"] = text.is_missing
    environment.globals |= {
        "alpha": text.ALPHA,
        "titles": text.METRIC_TITLES,
        "selector_names": text.SELECTOR_NAMES,
    }
    return environment.get_template(template).render(**context)


def truncate_name(name: object, max_length: int = 40) -> str:
    """Shorten a user's name for a plot, and drop the control characters that SVG cannot hold."""
    printable = "".join(filter(str.isprintable, str(name)))
    if len(printable) <= max_length:
        return printable
    return printable[: max_length - 1] + "\N{HORIZONTAL ELLIPSIS}"
