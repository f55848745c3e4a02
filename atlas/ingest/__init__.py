"""Loads Atlas files, sample sheets and uploads as batches, and withdraws them."""
