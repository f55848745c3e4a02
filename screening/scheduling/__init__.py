"""Scheduled screens, their emails, and the daily upkeep."""
