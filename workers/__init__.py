"""The Celery app, its tasks, the supervisor of worker processes, health checks and the demo."""
