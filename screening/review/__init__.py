"""The order in which curators meet images, and their verdicts on proteins."""
