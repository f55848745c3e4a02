"""Reading tables as people save them, and writing CSV that is safe to open in a spreadsheet."""
