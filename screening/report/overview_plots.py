from screening.report.plots import volcano_svg as volcano_svg
