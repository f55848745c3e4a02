"""Runs of a saved screen: their scope, inputs, files and comparison."""
