from datetime import UTC, datetime

import pandas as pd
import pytest

from screening.report.context import ReportContext
from screening.report.outputs import write_outputs
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import screen_scores


@pytest.fixture(scope="session")
def write_report(tmp_path_factory):
    """Screens the tables, and gives the folder of output files."""

    def write(*tables, method="default", **context):
        scores, parameters = pd.concat(tables), ScreenParameters(method=method)
        context = ReportContext(
            "Colon", "scores.csv", parameters, datetime(2026, 3, 1, tzinfo=UTC), **context
        )
        folder = tmp_path_factory.mktemp("report")
        write_outputs(screen_scores(scores, parameters), scores, context, folder)
        return folder

    return write
