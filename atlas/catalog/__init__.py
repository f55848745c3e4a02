"""Genes, tissues and their pairs, cohorts, releases and the Atlas's vocabulary."""
