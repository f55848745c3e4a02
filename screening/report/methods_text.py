"""The methods paragraph, which says only what this screen did."""

from imaging.versions import RELEASE
from screening.report.context import ReportContext
from screening.report.formats import counted
from screening.statistics import parameters as limits
from screening.statistics.axes import AXES, EXPRESSION, LOCATION, Axis
from screening.statistics.inference import MIN_COMPARISONS_TO_POOL
from screening.statistics.parameters import ScreenParameters
from screening.statistics.patients import NORMAL_ONLY
from screening.statistics.screen import ScreenOutcome

_PAPER_METHOD = [
    "Following Xue et al. (2020, 2022), each predicted class probability was compared by a two-sided, "
    "equal-variance t-test, with every row of scores as a sample and the antibodies of a protein pooled.",
    "A protein was called when any of its P values was under 0.05, with no correction for multiple testing.",
    "The level and location of each arm were decided by a vote of its images.",
]


def methods_paragraph(outcome: ScreenOutcome, context: ReportContext, axes: list[Axis]) -> str:
    cores = outcome.patients.query("not_counted == ''")["cores"].sum()
    antibodies = counted(len(outcome.antibodies), "antibody", "antibodies")
    sentences = [
        f"{'Simulated immunohistochemistry' if context.simulated else 'Immunohistochemistry'} scores of "
        f"{counted(cores, 'tissue core')} ({counted(len(outcome.results), 'protein')}, {antibodies}) were "
        f"compared between cancer and normal tissue with Markerlens {RELEASE}.",
        *context.materials,
    ]
    if context.parameters.method == "paper":
        sentences += _PAPER_METHOD
    else:
        sentences += _scoring(context.parameters, axes) + _testing(outcome) + _calling(outcome)
    if (outcome.results["subgroup"] != "").any():
        sizes = " or ".join(f"{axis.large_change(context.parameters):g} {axis.unit}" for axis in axes)
        sentences.append(
            f"Proteins that changed by at least {sizes} in a distinct subgroup of patients were flagged "
            "without a test."
        )
    return " ".join(sentences)


def _scoring(parameters: ScreenParameters, axes: list[Axis]) -> list[str]:
    sentences = ["Each antibody was analysed separately, with cores averaged within patients."]
    if EXPRESSION in axes:
        sentences.append(
            "Expression was scored from 0 (not detected) to 3 (high), and tested against a margin of "
            f"{parameters.expression_margin:g} levels."
        )
    if LOCATION in axes:
        where = ", in cores where the protein was detected," if EXPRESSION in axes else ""
        sentences.append(
            f"Location{where} was scored as the nuclear share (the probability of nuclear staining plus half "
            "that of mixed staining) and as the probability of mixed staining; each was tested against a "
            f"margin of {parameters.location_margin:g}, or "
            f"{limits.SAME_LOCATION_FACTOR * parameters.location_margin:g} if the likeliest location was "
            "the same in both arms."
        )
    return sentences


def _testing(outcome: ScreenOutcome) -> list[str]:
    sentences = [
        "Tests were t-tests relative to a threshold (McCarthy and Smyth 2009), with a floor on the variance, "
        f"and needed {limits.MIN_NORMAL_PATIENTS} normal and {limits.MIN_CANCER_PATIENTS} cancer patients."
    ]
    antibodies = outcome.antibodies
    designs = antibodies.dropna(subset="p_value")["design"].value_counts()
    for design, words in (
        ("paired", "Tissues were paired by patient"),
        ("unpaired", "Arms were unpaired, with pooled variance,"),
    ):
        if design in designs:
            sentences.append(f"{words} for {counted(designs[design], 'antibody', 'antibodies')}.")
    if (outcome.patients["not_counted"] == NORMAL_ONLY).any():
        sentences.append("In unpaired tests, a patient with both tissues counted as normal only.")
    tested = antibodies.groupby("design")[["expression_p", "location_p"]].count()
    if (tested >= MIN_COMPARISONS_TO_POOL).any(axis=None):
        sentences.append("Variances were moderated across antibodies (Smyth 2004).")
    if scatter := outcome.slide_scatter:
        sizes = " and ".join(f"{scatter[axis.name]:.2f} {axis.unit}" for axis in AXES if axis.name in scatter)
        sentences.append(
            "An effect also had to stand out from the scatter between slides, which was estimated across "
            f"antibodies (standard deviation {sizes})."
        )
    return sentences


def _calling(outcome: ScreenOutcome) -> list[str]:
    after_triage = outcome.family > outcome.results["p_value"].count()
    return [
        "A protein’s tests were combined by Simes’s method, and P values were adjusted by the "
        f"Benjamini–Hochberg method over {counted(outcome.family, 'protein')}"
        f"{', counting those that triage passed over' if after_triage else ''}.",
        f"Proteins with q ≤ {limits.CANDIDATE_Q:g} were called candidates, and others with "
        f"P ≤ {limits.SUGGESTIVE_P:g} suggestive.",
        "Effects are cancer minus normal, with 95% confidence intervals that are not adjusted for selection.",
    ]
