from screening.models.runs import Result, ScreenRun
from screening.models.screens import Screen, TriageRecord
from screening.models.verdicts import Verdict

__all__ = ["Result", "Screen", "ScreenRun", "TriageRecord", "Verdict"]
