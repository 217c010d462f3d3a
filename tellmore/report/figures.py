"""A Matplotlib figure as an address that a page can hold."""

import base64
import io
import warnings

import matplotlib
from matplotlib.figure import Figure


def svg(figure: Figure) -> str:
    """The same figure always gives the same bytes."""
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "tellmore"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
