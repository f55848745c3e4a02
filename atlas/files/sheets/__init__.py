"""Sample sheets and the files that they name, with no database."""

# The columns that an option may fill for a whole sheet.
SHEET_DEFAULTS = ("cohort", "gene", "antibody", "tissue")
