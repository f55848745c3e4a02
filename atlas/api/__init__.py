"""The REST API for images and what is known of them. `markerlens.api_urls` has the routes."""
