"""The dashboard's pages that need screens."""
