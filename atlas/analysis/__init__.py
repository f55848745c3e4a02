"""Analyses of stored images: the queue, the results, and their cells and pictures."""
