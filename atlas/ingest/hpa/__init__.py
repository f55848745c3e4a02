"""Loads the Human Protein Atlas's XML and tables."""
