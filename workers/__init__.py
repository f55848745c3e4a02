"""The Celery app, its thin tasks and its schedule."""
