"""The REST API for images and what is known of them. `screening.api.urls` has the routes."""
