from atlas.analysis.queue import queue_analysis
from atlas.models import Analysis, Job, State
from atlas.review import decisions
from screening.models import Screen, Verdict
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen
from screening.scheduling.schedule import queue_tick
from tests.support.builders import make_protein
from tests.support.uploading import run_jobs
from tests.support.visiting import rows, said, text


def ask(curator, **values):
    form = curator.open("/screens/new/").forms[-1]
    return curator.post("/screens/new/", dict(form.form_values()) | values)


def test_a_new_screen_keeps_to_its_subtype_and_leads_to_its_run(curator):
    cores = make_protein("UP1", normal=0.3, cancer=2.8)
    type(cores[0]).objects.filter(pk__in=[core.pk for core in cores[3:7]]).update(histology="Adenocarcinoma")
    job = ask(curator, subtype="adeno")["Location"]
    assert "Queued" in text(curator.open(job))
    run_jobs()
    (row,) = rows(curator.open(job))
    assert (row[1], row[2], row[-1]) == ("UP1", "Candidate", "3 + 4")


def test_a_question_that_was_asked_before_names_the_screen_that_it_joins(study, curator):
    assert "The screen Colon already asks this" in said(ask(curator, name="Another name"))
    assert Job.objects.get(state=State.PENDING).arguments == {"screen": study.screen.pk}


def test_a_refused_screen_says_why_and_keeps_what_was_typed(curator):
    make_protein("UP1")
    for values, cause in (
        ({"expression_margin": 7}, "must be from 0 to under 3"),
        ({"genes": "ABSENT"}, "has no images of colorectal cancer"),
    ):
        content = ask(curator, name="Typed name", **values).content.decode()
        assert cause in content
        assert "Typed name" in content
    assert not Screen.objects.exists()


def test_a_schedule_is_set_and_ended(study, curator):
    address = f"/screens/{study.screen.pk}/"
    curator.submit(address, "/schedule/", every_minutes=1440, emails="a@lab.example, b@lab.example")
    assert "not an email address" in said(curator.submit(address, "/schedule/", emails="nobody"))
    study.screen.refresh_from_db()
    assert (study.screen.every_minutes, study.screen.emails) == (1440, ["a@lab.example", "b@lab.example"])
    curator.submit(address, "/schedule/", every_minutes="")
    assert Screen.objects.get().next_tick_at is None


def test_every_number_and_mark_leads_to_the_cores_behind_it(study, curator):
    evidence = f"/runs/{study.run.pk}/proteins/{study.protein.pk}/"
    links = curator.open(f"/runs/{study.run.pk}/").xpath("//tbody/tr[1]//a/@href")
    assert len(links) >= 5
    assert {link.partition("#")[0] for link in links} == {evidence}
    assert evidence in curator.open(f"/runs/{study.run.pk}/volcano/").xpath("//a/@href")
    page = curator.open(evidence)
    shown = {specimen.find("a").get("href"): text(specimen) for specimen in page.find_class("specimen")}
    assert set(shown) == {f"/cores/{core.pk}/" for core in (*study.up, study.core, study.failed)}
    assert shown[f"/cores/{study.up[0].pk}/"] == "level 0.3"
    assert shown[f"/cores/{study.core.pk}/"] == "level 3.0 0% nuclear Reviewed"
    assert shown[f"/cores/{study.failed.pk}/"] == "Failed"


def test_a_core_that_is_most_likely_unstained_shows_no_location(study, curator):
    core = study.up[0]
    chances = {"not_detected": 0.6, "low": 0.1, "medium": 0.3, "high": 0}
    core.analysis.predictions.filter(classifier__task="tissue-level").update(probabilities=chances)
    page = curator.open(f"/runs/{run_screen(study.screen).pk}/proteins/{study.protein.pk}/")
    assert text(page.xpath(f"//a[@href='/cores/{core.pk}/']/..")[0]) == "level 0.7"


def test_the_table_of_a_run_filters_and_sorts(study, curator):
    def names(**query):
        return [row[1].split()[0] for row in rows(curator.open(f"/runs/{study.run.pk}/", **query))]

    assert names() == ["UP1", "FLAT1"]
    assert names(sort="name") == names(sort="-p_value") == ["FLAT1", "UP1"]
    assert names(q="fla") == names(call="no_evidence") == ["FLAT1"]
    assert names(verdict="shortlisted") == ["UP1"]


def test_two_runs_are_compared_with_the_cause(study, curator):
    for core in study.up[:2]:
        decisions.exclude(core, author=curator.user, seen=None, reason="Folded")
    (row,) = rows(curator.open(f"/runs/{run_screen(study.screen).pk}/compare/"))
    assert (row[0], row[2], row[3]) == ("UP1 lost candidate", "Too few patients", "A review")


def test_a_verdict_stands_in_later_runs_and_is_not_overwritten_unawares(study, curator, colleague):
    address = f"/runs/{study.run.pk}/proteins/{study.protein.pk}/"
    stale = curator.open(address)
    assert "Say in the note why" in said(colleague.submit(address, "/verdict/", decision="dismissed"))
    colleague.submit(address, "/verdict/", decision="dismissed", note="Stains mucus")
    assert "Dismissed by colleague" in said(curator.send(stale, "/verdict/", decision="reopened"))
    assert list(Verdict.objects.order_by("pk").values_list("decision", "stands")) == [
        ("shortlisted", False),
        ("dismissed", True),
    ]
    assert rows(curator.open(f"/runs/{run_screen(study.screen).pk}/"))[0][1] == "UP1 Dismissed"


def test_the_report_downloads_as_it_was_stored(study, curator):
    response = curator.get(f"/runs/{study.run.pk}/files/report.html?download")
    assert response["Content-Disposition"] == f'attachment; filename="run-{study.run.pk}-report.html"'
    assert response.getvalue() == study.run.file("report.html").read()
    assert curator.get(f"/runs/{study.run.pk}/files/other.csv").status_code == 404


def test_an_empty_installation_says_what_to_do_first(curator):
    assert curator.open("/").find_class("steps")[0].xpath(".//a/@href") == ["/data/"]


def test_the_overview_gives_the_reasons_of_failures_and_retries_them(study, curator):
    panel = text(curator.open("/").get_element_by_id("work"))
    assert all(words in panel for words in ("1Failed", "Cut off", "no cores"))
    curator.submit("/", f"/work/retry/{study.failed.analysis_id}/")
    curator.submit("/", f"/jobs/{study.job.pk}/retry/")
    assert Analysis.objects.get(core=study.failed).state == Job.objects.get().state == State.PENDING
    assert "1Images queued" in text(curator.open("/work/now/"))


def test_retrying_all_leaves_out_an_analysis_that_was_replaced(study, curator):
    replaced = study.core.analysis
    Analysis.objects.filter(pk=replaced.pk).update(state=State.FAILED, reason="Wrong pixel size")
    study.core.pixel_size = 0.5
    queue_analysis(study.core)
    assert said(curator.submit("/work/?show=failed", "/retry/")) == "1 queued again."
    assert Analysis.objects.get(state=State.FAILED) == replaced


def test_a_check_says_what_it_waits_for_and_what_went_wrong(study, curator):
    job, address = queue_tick(study.screen), f"/screens/{study.screen.pk}/"
    tick = Job.objects.filter(pk=job.pk)
    tick.update(reason="Waiting for the analysis of 3 cores")
    assert "Waiting for the analysis of 3 cores" in text(curator.open(address))
    tick.update(state=State.OK, reason="", result={"run": None, "problems": ["The Atlas is down"]})
    for page in (address, f"/jobs/{job.pk}/"):
        assert text(curator.open(page).find_class("error")[0]) == "The Atlas is down"


def test_the_evidence_warns_of_few_patients(curator):
    make_protein("UP1", normal=0.3, cancer=2.8, patients=(3, 4))
    make_protein("FEW1", patients=(0, 1))
    results = run_screen(save_once(build_screen())).results.filter(per_antibody=False)
    pages = {one.name: curator.open(f"/runs/{one.run_id}/proteins/{one.protein_id}/") for one in results}
    assert "only 4 cancer patients" in text(pages["UP1"])
    assert "Too few patients" in text(pages["FEW1"])
