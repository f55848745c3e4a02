"""People, their logins and their API tokens."""
