"""The science: pure functions on arrays and image files, with no Django."""
