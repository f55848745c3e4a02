"""The home and its database, stored files, cached pictures, pruning, backups and bulk writes."""
