"""Classifiers: fitting, evaluation and their file format."""
