"""Curators' decisions and regions, given labels, and blind second reads."""
