"""Paints protein patterns onto cells, real or simulated, for training and for demonstration."""
