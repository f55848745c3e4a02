import io

import pandas as pd

from imaging.simulation.cores import simulate_core
from tests.support.image_files import pillow
from tests.support.servers import wait_until
from tests.support.uploading import CORE_COLUMNS, table, zipped


def test_an_upload_over_http_is_analysed_by_a_real_worker_and_appears_in_a_run(on_servers):
    files, rows = {}, []
    for seed, (condition, level) in enumerate([("normal", 0.2)] * 3 + [("cancer", 2.8)] * 4):
        pixels = simulate_core(condition=condition, level=level, nuclear_share=0, seed=seed, size=512)
        files[f"{seed}.jpg"] = pillow(pixels, "JPEG", quality=92).getvalue()
        rows.append((f"{seed}.jpg", "MARK1", "Ab1", condition, "colon", f"P{seed}", 0.8))
    sheet = table((*CORE_COLUMNS, "pixel_size"), *rows)
    http = on_servers.client(f"{on_servers.serve()}/api/v1/", role="curator")

    def once(address, is_done):
        return wait_until(lambda: is_done(answer := http.get(address).json()) and answer, seconds=300)

    accepted = http.post(
        "uploads/", files={"sheet": ("sheet.csv", sheet), "files": ("all.zip", zipped(files))}
    )
    assert accepted.status_code == 202
    batch = once(
        accepted.headers["Location"],
        lambda batch: (
            batch["state"] != "loading" and not batch["analyses"]["pending"] + batch["analyses"]["running"]
        ),
    )
    assert (batch["counts"], batch["analyses"]["ok"]) == ({"added": 7}, 7)

    screen = http.post("screens/", json={"cancer": "colorectal cancer"}).json()
    job = once(http.post(f"screens/{screen['id']}/run/").json()["url"], lambda job: job["finished_at"])
    (result,) = http.get("results/", params={"run": job["result"]["run"]}).json()["results"]
    assert (result["name"], result["call"]) == ("MARK1", "candidate")
    assert (result["normal_patients"], result["cancer_patients"]) == (3, 4)
    assert result["expression_effect"] > 1.5
    assert "MARK1" in http.get(f"runs/{job['result']['run']}/files/report.html").text
    assert len(pd.read_csv(io.BytesIO(http.get("exports/patients.csv").content))) == 7
