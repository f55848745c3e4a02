"""Dashboard pages for images, data and accounts. Those that also need screens are in `screening.pages`."""
