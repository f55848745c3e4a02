"""The figure for the patch count search."""

from pathlib import Path

from matplotlib.figure import Figure

from imaging.tissue.paper.patch_count import PatchCountSearch

# Okabe and Ito's colours, one for each pair of the four levels.
_PAIR_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


def plot_patch_count_search(search: PatchCountSearch, path: Path | str) -> None:
    """Saves the distances against the patch count, in the format that the path's ending names."""
    figure = Figure(figsize=(8.5, 4.5), dpi=150, layout="constrained")
    axes = figure.subplots()
    sums = search.distances.sum(axis=2)
    axes.plot(search.counts, search.summed_distances, "o-", color="black", markersize=4, label="Sum")
    axes.fill_between(
        search.counts, sums.min(axis=0), sums.max(axis=0), color="0.88", label="Range over repeats"
    )
    axes.set_prop_cycle(color=_PAIR_COLOURS)
    for pair, distances in zip(search.pairs, search.distances.mean(axis=0).T, strict=True):
        axes.plot(search.counts, distances, label=" to ".join(pair).replace("_", " ").capitalize())
    axes.axvline(search.best_count, color="black", linestyle=":", linewidth=1)
    axes.set(
        title=f"Expression levels lie furthest apart at {search.best_count} patches",
        xlabel="Patches per image",
        ylabel="Wasserstein distance (protein fraction)",
        xticks=search.counts[::2],
        ylim=(0, None),
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path)
