"""How format-1.tar.xz was made, from simulated images. The archive is never made again.

It ran in a checkout of release 0.1.0 (commit fb836f2), on Python 3.11 with that commit's pinned libraries:

    PYTHONPATH=CHECKOUT MARKERLENS_HOME=home python write_format_1.py
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from answers import answers, connect, rows
from django.db import connection
from PIL import Image

from imaging.simulation.cores import simulate_core
from imaging.simulation.fields import simulate_field
from tests.support.atlas_files import antibody_xml, gene_xml

LEVELS = {"UP": (0, 3), "DOWN": (3, 0), "FLAT": (3, 3), "ABSENT": (0, 0), "WEAK": (1, 1), "MOVED": (3, 3)}
PATIENTS = {
    ("normal", "colon"): ("N1", "N2", "N3"),
    ("cancer", "colorectal cancer"): ("C1", "C2", "C3", "C4"),
}
CORE_HEADER = "image,gene,antibody,condition,tissue,patient,level,pixel_size"
VERDICT = """
from atlas.models import User
from screening.models import Result
from screening.verdicts import give_verdict
result, author = Result.objects.filter(name="UP").first(), User.objects.get(username="curator")
give_verdict(result, "shortlisted", note="Order a second antibody", author=author, seen=None)
"""


def run(*arguments):
    command = [sys.executable, "-m", "markerlens", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def ingest(name, lines):
    Path(name).write_text("\n".join(lines) + "\n")
    run("ingest", name, "--cohort", "Simulated")


def core_lines():
    lines = []
    for gene, levels in LEVELS.items():
        for ((condition, tissue), patients), level in zip(PATIENTS.items(), levels, strict=True):
            for patient in patients:
                share = float(gene == "MOVED" and condition == "cancer")
                rgb = simulate_core(
                    condition=condition, level=level, nuclear_share=share, seed=len(lines), size=320
                )
                Image.fromarray(rgb).save(f"{gene}_{patient}.jpg", quality=70)
                lines.append(f"{gene}_{patient}.jpg,{gene},Ab1,{condition},{tissue},{patient},{level},0.8")
    return lines


def field_lines():
    for seed, (gene, pattern) in enumerate(zip(LEVELS, ["nucleus", "cytosol"] * 3, strict=True)):
        field = simulate_field(patterns=[pattern], seed=seed, size=160, pixel_size=0.5, cells=3)
        for role, plane in field.planes.items():
            Image.fromarray(plane).save(f"{gene}_{role}.png")
        yield f"{gene},{gene},Ab1,Simulated line,{pattern},0.5"


def review(api):
    cores = {core["name"]: core["id"] for core in rows(api, "cores")}
    latest = {}

    def decide(kind, image, decision, **details):
        body = {kind: image, "decision": decision, "seen": latest.get((kind, image)), **details}
        latest[kind, image] = api.post("reviews/", json=body).raise_for_status().json()["id"]

    decide("core", cores["UP_C1.jpg"], "accept")
    decide("core", cores["UP_C2.jpg"], "correct", level="medium", location="cytoplasmic", reason="Patchy")
    decide("core", cores["FLAT_C1.jpg"], "exclude", reason="Fold, 5 µm")
    decide("core", cores["FLAT_C2.jpg"], "correct", level="low")
    decide("core", cores["FLAT_C2.jpg"], "undo")
    decide("core", cores["DOWN_N1.jpg"], "region", outlines=[[[10, 10], [310, 10], [310, 260], [10, 260]]])
    decide("core", cores["DOWN_C1.jpg"], "second_read", level="not_detected")
    field = next(field for field in rows(api, "fields") if field["name"] == "UP")
    decide("field", field["id"], "correct", locations=["nucleoplasm", "nucleoli"])


def main():
    password = run("user", "add", "curator", "--role", "admin").split()[-1]
    token = run("token", "create", "curator")
    api = connect(token)

    cores = core_lines()
    ingest("cores.csv", [CORE_HEADER, *cores])
    ingest("correction.csv", [CORE_HEADER, cores[-1].replace(",C4,", ",C5,")])
    ingest("mistake.csv", [CORE_HEADER, cores[0].replace(",UP,", ",UPP,")])
    api.post(f"batches/{max(batch['id'] for batch in rows(api, 'batches'))}/withdraw/").raise_for_status()
    ingest("fields.csv", ["field,gene,antibody,cell_line,locations,pixel_size", *field_lines()])
    Path("gene.xml").write_bytes(gene_xml(1, "INVENTED", antibody_xml(fields=[9])))
    run("ingest", "gene.xml")
    run("process")
    review(api)
    run("process")

    Path("exported").mkdir()
    for task in ("tissue-level", "field-pattern"):
        run(
            "train",
            task,
            "--learner",
            "linear",
            "--folds",
            3,
            "--activate",
            "always",
            "--cohort",
            "Simulated",
        )
        trained = next(row for row in rows(api, "classifiers") if row["task"] == task and row["active"])
        run("classifier", "export", trained["id"], "--out", f"exported/{task}.onnx")
    run("screen", "--cohort", "Simulated", "--cancer", "colorectal cancer", "--out", "report")
    run("shell", "-c", VERDICT)
    run("backup", "backup")

    # What the exported classifiers say of two images that they were not trained on.
    Path("new").mkdir()
    rgb = simulate_core(condition="cancer", level=3, nuclear_share=0, seed=100, size=320)
    Image.fromarray(rgb).save("new/core.jpg", quality=70)
    for role, plane in simulate_field(
        patterns=["cytosol"], seed=100, size=160, pixel_size=0.5, cells=3
    ).planes.items():
        Image.fromarray(plane).save(f"new/field_{role}.png")
    for kind, pattern, task, size in (
        ("tissue", "core*", "tissue-level", 0.8),
        ("fields", "field*", "field-pattern", 0.5),
    ):
        options = ("--model", f"exported/{task}.onnx", "--pixel-size", size, "--out", f"analysed/{kind}")
        run("analyze", kind, *sorted(Path("new").glob(pattern)), *options)

    Path("release.json").write_text(
        json.dumps({"password": password, "token": token, "answers": answers(api)})
    )


def pack():
    def anonymous(member):
        is_left_out = Path(member.name).name in ("secret-key", "broker")
        return None if is_left_out else member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open("format-1.tar.xz", "w:xz", preset=9) as archive:
        for name in ("home", "backup", "exported", "new", "analysed", "release.json"):
            archive.add(name, filter=anonymous)


if __name__ == "__main__":
    assert os.environ["MARKERLENS_HOME"] == "home"
    main()
    connection.close()
    pack()
