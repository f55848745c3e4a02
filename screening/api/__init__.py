"""The REST API for screens, runs and exports, and the routes of the whole API."""
