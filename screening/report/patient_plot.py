from screening.report.plots import patients_svg as patients_svg
