"""The names of things: genes, tissues and their pairs, cohorts, releases and the Atlas's vocabulary."""
