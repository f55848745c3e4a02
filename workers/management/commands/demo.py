from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from atlas.accounts import people
from atlas.models import Role, User
from screening.models import ScreenRun
from screening.runs.storing import export_run
from workers.demo import building, plan
from workers.management.commands import serve
from workers.serving import listen


class Command(serve.Command):
    help = "Builds, analyses and screens a simulated cohort, apart from your own data, and serves it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--no-serve", action="store_true", help="stop once the report is written")

    def handle(self, *, host: str, port: int | None, jobs: int | None, **given: Any) -> None:
        listener = None if given["no_serve"] else listen(host, port)
        self.say(f"The demo's data are simulated, and live in {settings.HOME}")
        if not ScreenRun.objects.finished().exists():
            self.say(f"1/3 Drawing a colon cohort of {len(plan.PROTEINS)} invented proteins")
            with self.progress("Drawing") as progress:
                building.load_cohort(settings.HOME / "simulated-images", progress=progress)
        self.say("2/3 Analysing its images")
        with self.progress("Analysing") as progress:
            building.analyse_cohort(jobs=jobs, progress=progress)
        self.say("3/3 Screening cancer against normal\n")
        run = building.screen_cohort()
        export_run(run, settings.HOME / "report")
        self.say_calls(run)
        self.say(f"\nReport: {settings.HOME / 'report' / 'report.html'}")
        if listener:
            self.run_server(listener, jobs)

    def say_calls(self, run: ScreenRun) -> None:
        planted = {protein.gene: protein.change for protein in plan.PROTEINS}
        self.say(f"  {'Protein':<9}{'Planted':<20}Call")
        for result in run.results.filter(per_antibody=False, gene__in=planted).order_by("rank"):
            direction = (
                f": {result.details['direction']}" if result.call in ("candidate", "suggestive") else ""
            )
            flag = result.details["subgroup"] and f", but flagged: {result.details['subgroup']}"
            self.say(
                f"  {result.name:<9}{planted[result.gene]:<20}{result.get_call_display()}{direction or flag}"
            )

    def first_password(self) -> str | None:
        """A new one each time, since nobody keeps a demo's password."""
        admin = User.objects.filter(username=people.FIRST_ADMIN).first()
        return (
            people.reset_password(admin)
            if admin
            else people.add_user(name=people.FIRST_ADMIN, role=Role.ADMIN)[1]
        )
