"""A screen's output files: tables, JSON and a self-contained report."""
