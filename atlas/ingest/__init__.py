"""Loads Atlas files and sample sheets."""
