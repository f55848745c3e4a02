"""Sample sheets and the files that they name, with no database."""
