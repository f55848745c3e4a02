"""The REST API for screens, runs and exports."""
