"""How a result shows in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 10
SHOWN_NOTES = 10


def summary_html(headline: str, table: pd.DataFrame, columns: Sequence[str], notes: Sequence[str]) -> str:
    """A headline, the first rows of the main columns, and the first notes. All text is escaped."""
    part = table.head(SHOWN_ROWS).filter(columns)
    lines = [*notes[:SHOWN_NOTES]]
    if len(notes) > SHOWN_NOTES:
        lines.append(f"... and {len(notes) - SHOWN_NOTES:,} more")
    listed = "".join(f"<li>{escape(line)}</li>" for line in lines)
    page = (
        # The classes keep MathJax from reading a name with dollar signs as a formula.
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline)}</b></p>'
        + part.to_html(na_rep="", float_format="{:.3g}".format, border=0)
        + f"<p><small>{len(part)} of {len(table):,} rows and {part.shape[1]} of {table.shape[1]} columns "
        f"of <code>.table</code></small></p><ul>{listed}</ul></div>"
    )
    return page.encode(errors="backslashreplace").decode()


class Html(str):
    """The text of a whole HTML page, which a notebook shows in a frame, so that its styles stay inside."""

    def _repr_html_(self) -> str:
        # Without a base, a link within the page would load the notebook into the frame.
        page = self.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe srcdoc="{escape(page)}" title="Report" sandbox="allow-scripts" '
            'style="width: 100%; height: 80vh; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<HTML page of {len(self):,} characters>"
