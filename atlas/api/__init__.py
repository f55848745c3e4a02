"""The REST API for images, their results and accounts. `markerlens.api_urls` has the routes.

The docstrings of views and serializers are published in the OpenAPI schema.
"""
