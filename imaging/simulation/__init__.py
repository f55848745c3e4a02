"""Simulated fields and cores with known truth."""
