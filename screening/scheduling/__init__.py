"""Screens that keep themselves current, their mail, and the daily upkeep."""
