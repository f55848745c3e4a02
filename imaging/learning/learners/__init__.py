"""Learners. Each fits scaled examples, and gives a score per class on about the scale of a logit."""
