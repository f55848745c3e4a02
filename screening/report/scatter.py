from screening.report.plots import MAX_MARKS as MAX_MARKS
