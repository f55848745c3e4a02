"""One rate limit for all workers, kept in the database and timed by its clock."""

import threading
from concurrent.futures import CancelledError
from datetime import timedelta

from django.conf import settings
from django.db.models.functions import Now

from atlas.errors import InputError
from atlas.models import AtlasPace
from atlas.sync.errors import AtlasUnavailableError

LONGEST_WAIT_SECONDS = 120
LONGEST_PAUSE_SECONDS = 24 * 3600


class Pace:
    def __init__(self, site: str) -> None:
        if not settings.ATLAS_RATE > 0:
            raise InputError("MARKERLENS_ATLAS_RATE must be a number of requests a second above 0")
        self.site = site
        self._interval = 1 / settings.ATLAS_RATE
        self._stopped = threading.Event()
        self._queue = threading.Lock()
        AtlasPace.objects.bulk_create([AtlasPace(site=site, next_request_at=Now())], ignore_conflicts=True)

    def take_turn(self) -> None:
        """Returns when the caller may send one request."""
        row = AtlasPace.objects.filter(site=self.site)
        later = Now() + timedelta(seconds=self._interval)
        with self._queue:
            self.wait(0)
            while not row.filter(next_request_at__lte=Now()).update(next_request_at=later):
                turn, now = row.annotate(now=Now()).values_list("next_request_at", "now").get()
                seconds = (turn - now).total_seconds()
                if seconds > LONGEST_WAIT_SECONDS + self._interval:
                    reason = f"{self.site} asks for no requests until {turn:%Y-%m-%d %H:%M} UTC"
                    raise AtlasUnavailableError(reason, seconds=seconds)
                self.wait(max(seconds, 0.001))

    def pause_all(self, seconds: float) -> None:
        until = Now() + timedelta(seconds=min(seconds, LONGEST_PAUSE_SECONDS))
        AtlasPace.objects.filter(site=self.site, next_request_at__lt=until).update(next_request_at=until)

    def wait(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise CancelledError

    def stop(self) -> None:
        """Ends the waits of this process's threads."""
        self._stopped.set()
