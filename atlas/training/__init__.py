"""Training from stored features, and the versions of classifiers. docs/training.md describes both."""
