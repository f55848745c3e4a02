"""Work on files, with no database: tables, sheets, analysis and the upload client."""
