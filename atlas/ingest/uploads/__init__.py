"""Receives a sheet and its images over HTTP, at once or in parts."""
