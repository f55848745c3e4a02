"""Analysis of stored images: queueing it, running it and keeping its results."""
