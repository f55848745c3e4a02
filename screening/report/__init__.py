"""A screen's output files: tables, JSON and a self-contained report."""

from screening.report.context import ReportContext
from screening.report.outputs import write_outputs
from screening.report.overview_plots import volcano_svg
from screening.report.summary import summarise

__all__ = ["ReportContext", "summarise", "volcano_svg", "write_outputs"]
