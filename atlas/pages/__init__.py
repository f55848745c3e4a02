"""The pages about images, data and people. Those that also need screens are in `screening.pages`."""
