"""The demo: a simulated colon cohort that takes the same road as real data."""
