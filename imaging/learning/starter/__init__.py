"""The shipped pattern model, and what rebuilds it: `python -m imaging.learning.starter`."""
