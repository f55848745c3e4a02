"""Statistics, triage, runs and reports."""
