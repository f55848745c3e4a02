"""The review queue, and curators' verdicts on proteins."""
