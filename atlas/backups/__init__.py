"""Backup, restore and verification. A backup is laid out as an embedded home: a SQLite file and its files."""
