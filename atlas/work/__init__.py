"""The ledger of work. The database says what is to be done; Celery only wakes the workers."""
