"""The demo: a simulated colon cohort that is loaded, analysed and screened like real data."""
