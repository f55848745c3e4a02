"""Immunofluorescence fields: cells, features and subcellular patterns."""
