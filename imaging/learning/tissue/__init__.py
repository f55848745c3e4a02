"""Rebuilds the shipped tissue models: `python -m imaging.learning.tissue`. It needs the deep extra."""
