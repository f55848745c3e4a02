"""What both ends of an upload share, and the client that sends one."""
