"""Stored results as CSV, made a few proteins at a time so that memory stays flat."""
