"""Frozen runs of a saved screen: their inputs, their making and their comparison."""
