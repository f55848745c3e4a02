"""What helps curators review: which images to look at first, and how far readers agree."""
