"""Loads a lab's sample sheet with its images."""
