from screening.models.runs import Result, ScreenRun
from screening.models.screens import Screen, TriageRecord

__all__ = ["Result", "Screen", "ScreenRun", "TriageRecord"]
