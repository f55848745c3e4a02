from django.db import models


class AtlasPace(models.Model):
    """When any worker may next send a request to the Atlas or to one mirror."""

    site = models.CharField(max_length=300, primary_key=True)
    next_request_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.site


class AtlasFile(models.Model):
    """A gene's XML or a table as it was last loaded, so that the next request can be conditional."""

    url = models.CharField(max_length=1000, primary_key=True)
    etag = models.TextField(blank=True)
    last_modified = models.TextField(blank=True)
    sha256 = models.CharField(max_length=64)
    release = models.CharField(max_length=10, blank=True)

    def __str__(self) -> str:
        return self.url
