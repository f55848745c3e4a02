"""Small simulated cohorts on disk."""

from PIL import Image

from imaging.simulation.cores import simulate_core

HEADER = "image,gene,antibody,condition,tissue,patient,pixel_size"
TISSUES = {"normal": "colon", "cancer": "colorectal cancer"}


def write_cohort(folder, levels, *, patients=(3, 4), size=256):
    """A sheet and its cores. `levels` gives each gene's level in normal tissue and in cancer."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [HEADER]
    for gene, planted in levels.items():
        for (condition, tissue), level, count in zip(TISSUES.items(), planted, patients, strict=True):
            for person in range(count):
                name, patient = f"{gene}_{condition}{person}.jpg", f"{condition}{person}"
                rgb = simulate_core(
                    condition=condition, level=level, nuclear_share=0, seed=len(lines), size=size
                )
                Image.fromarray(rgb).save(folder / name, quality=90)
                lines.append(f"{name},{gene},Ab1,{condition},{tissue},{patient},0.8")
    (folder / "sheet.csv").write_text("\n".join(lines) + "\n")
    return folder / "sheet.csv"
