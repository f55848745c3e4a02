"""Fetches genes, images and tables from the Human Protein Atlas."""
