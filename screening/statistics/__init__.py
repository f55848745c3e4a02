"""The biomarker screen as plain functions, from per-image scores to a call per protein. Start at `screen`."""
