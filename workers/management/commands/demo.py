from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from atlas.accounts import people
from atlas.catalog.cohorts import ensure_cohort
from atlas.errors import MarkerlensError
from atlas.ingest.batches import Outcome
from atlas.ingest.files import ingest_paths
from atlas.models import Role, User
from atlas.training.activation import catch_up
from screening.models import ScreenRun
from screening.runs.files import export_run
from screening.runs.screens import build_screen, save_once
from screening.runs.service import current_run
from screening.statistics.parameters import FOUND
from workers import demo
from workers.management.commands import serve
from workers.supervisor import listen, process_pending


class Command(serve.Command):
    help = "Builds, analyses and screens a simulated cohort, apart from your own data, and serves it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--no-serve", action="store_true", help="stop once the report is written")

    def handle(self, *, host: str, port: int | None, jobs: int | None, **given: Any) -> None:
        listener = None if given["no_serve"] else listen(host, port)
        self.say(f"The demo's data are simulated, and live in {settings.HOME}")
        if not ScreenRun.objects.finished().exists():
            self.say(f"1/3 Drawing a colon cohort of {len(demo.PROTEINS)} invented proteins")
            self.load_cohort()
        self.say("2/3 Analysing its images")
        with self.progress("Analysing") as progress:
            catch_up()
            process_pending(jobs=jobs, progress=progress)
        self.say("3/3 Screening cancer against normal\n")
        run = current_run(save_once(build_screen(cancer=demo.CANCER, cohort=demo.COHORT)))
        export_run(run, settings.HOME / "report")
        self.say_calls(run)
        self.say(f"\nReport: {settings.HOME / 'report' / 'report.html'}")
        if listener:
            self.run_server(listener, jobs)

    def load_cohort(self) -> None:
        ensure_cohort(demo.COHORT, simulated=True)
        with self.progress("Drawing") as progress:
            sheets = demo.write_cohort(settings.HOME / "simulated-images", progress=progress)
            for writer in ingest_paths(sheets):
                if failed := [item for item in writer.items if item.outcome == Outcome.FAILED]:
                    raise MarkerlensError(f"The demo could not load {failed[0].name}: {failed[0].reason}")

    def say_calls(self, run: ScreenRun) -> None:
        planted = {protein.gene: protein.change for protein in demo.PROTEINS}
        self.say(f"  {'Protein':<9}{'Planted':<20}Call")
        for result in run.ranking().filter(gene__in=planted).order_by("rank"):
            direction = f": {result.details['direction']}" if result.call in FOUND else ""
            flag = result.details["subgroup"] and f", but flagged: {result.details['subgroup']}"
            call = f"{result.get_call_display()}{direction or flag}"
            self.say(f"  {result.name:<9}{planted[result.gene]:<20}{call}")

    def first_password(self) -> str | None:
        """A new one each time, since nobody keeps a demo's password."""
        if admin := User.objects.filter(username=people.FIRST_ADMIN).first():
            return people.reset_password(admin)
        return people.add_user(name=people.FIRST_ADMIN, role=Role.ADMIN)[1]
