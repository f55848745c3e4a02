"""Chooses which genes to fetch and screen."""
