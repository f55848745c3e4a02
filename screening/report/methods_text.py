"""The methods paragraph, which says only what this screen did."""

import markerlens
from screening.report.context import ReportContext
from screening.report.formats import counted
from screening.statistics import parameters as limits
from screening.statistics.axes import EXPRESSION, LOCATION, Axis
from screening.statistics.inference import MIN_COMPARISONS_TO_SHARE
from screening.statistics.screen import ScreenOutcome


def methods_paragraph(outcome: ScreenOutcome, context: ReportContext, axes: list[Axis]) -> str:
    cores = outcome.patients.query("not_counted == ''")["cores"].sum()
    opening = (
        f"{'Simulated immunohistochemistry' if context.simulated else 'Immunohistochemistry'} scores of "
        f"{counted(cores, 'tissue core')} ({counted(len(outcome.results), 'protein')}, "
        f"{counted(outcome.antibodies['antibody'].nunique(), 'antibody', 'antibodies')}) were compared between "
        f"cancer and normal tissue with Markerlens {markerlens.__version__}."
    )
    rest = (
        _paper_method() if context.parameters.method == "paper" else _default_method(outcome, context, axes)
    )
    return " ".join([opening, *rest])


def _paper_method() -> list[str]:
    return [
        "Following Xue et al. (2020, 2022), each predicted class probability was compared by a two-sided, "
        "equal-variance t-test, with every row of scores as a sample and the antibodies of a protein pooled.",
        "A protein was called when any of its P values was under 0.05, with no correction for multiple testing.",
        "The level and location of each arm were decided by a vote of its images.",
    ]


def _default_method(outcome: ScreenOutcome, context: ReportContext, axes: list[Axis]) -> list[str]:
    parameters, antibodies = context.parameters, outcome.antibodies
    sentences = ["Each antibody was analysed separately, with cores averaged within patients."]
    if EXPRESSION in axes:
        sentences.append(
            "Expression was scored from 0 (not detected) to 3 (high), and tested against a margin of "
            f"{parameters.expression_margin:g} levels."
        )
    if LOCATION in axes:
        sentences.append(
            f"Location{', in cores where the protein was detected,' if EXPRESSION in axes else ''} was scored as "
            "the nuclear share (the probability of nuclear staining plus half that of mixed staining) and as the "
            f"probability of mixed staining; each was tested against a margin of {parameters.location_margin:g}, "
            f"or {limits.SAME_LOCATION_FACTOR * parameters.location_margin:g} if the likeliest location was "
            "the same in both arms."
        )
    sentences.append(
        "Tests were t-tests relative to a threshold (McCarthy and Smyth 2009), with a floor on the variance, and "
        f"needed {limits.MIN_NORMAL_PATIENTS} normal and {limits.MIN_CANCER_PATIENTS} cancer patients."
    )
    designs = antibodies.dropna(subset="p_value")["design"].value_counts()
    if "paired" in designs:
        sentences.append(
            f"Tissues were paired by patient for {counted(designs['paired'], 'antibody', 'antibodies')}."
        )
    if "unpaired" in designs:
        sentences.append(
            f"Arms were unpaired, with pooled variance, for {counted(designs['unpaired'], 'antibody', 'antibodies')}."
        )
    if (outcome.patients["not_counted"].str.startswith("cancer core")).any():
        sentences.append("In unpaired tests, a patient with both tissues counted as normal only.")
    if designs.max() >= MIN_COMPARISONS_TO_SHARE:
        sentences.append(
            "Variances were moderated across antibodies (Smyth 2004), and an effect also had to stand out from "
            "the scatter between slides, estimated from all antibodies."
        )
    triaged = (
        ", counting those that triage passed over"
        if outcome.family > outcome.results["p_value"].count()
        else ""
    )
    return [
        *sentences,
        "A protein’s tests were combined by Simes’s method, and P values were adjusted by the "
        f"Benjamini–Hochberg method over {counted(outcome.family, 'protein')}{triaged}.",
        f"Proteins with q ≤ {limits.CANDIDATE_Q:g} were called candidates, and others with "
        f"P ≤ {limits.SUGGESTIVE_P:g} suggestive.",
        "Effects are cancer minus normal, with 95% confidence intervals that are not adjusted for selection.",
    ]
