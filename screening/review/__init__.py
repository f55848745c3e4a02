"""The order in which curators meet images."""
