"""Background work. The database records what is to be done; Celery only wakes the workers."""
