"""A screen's output files: tables, JSON and a self-contained report."""

from screening.report.context import ReportContext
from screening.report.outputs import write_outputs
from screening.report.plots import volcano_svg

__all__ = ["ReportContext", "volcano_svg", "write_outputs"]
