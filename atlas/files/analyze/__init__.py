"""Analysis of files and folders into tables, with nothing stored."""
