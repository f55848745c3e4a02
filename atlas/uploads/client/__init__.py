"""The sending side of an upload, behind `markerlens upload`. It needs no database."""
