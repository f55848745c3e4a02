import pytest
from playwright.sync_api import expect

from tests.support.atlas_files import antibody_xml, gene_xml
from tests.support.cohorts import write_cohort

pytestmark = pytest.mark.usefixtures("first_run")


def test_files_are_checked_by_row_then_stored_analysed_and_withdrawn(visit, tmp_path):
    write_cohort(tmp_path, {"LATE1": (1, 2)}, patients=(1, 2))
    (tmp_path / "LATE1_cancer1.jpg").write_bytes(b"not a picture")
    ada = visit("ada")
    page = ada.page
    ada.click("Data")
    page.get_by_label("Cohort, where").fill("Mistake")
    page.get_by_label("Choose a folder").set_input_files(tmp_path)
    ada.sees("2 rows can be stored, and 1 cannot")
    expect(page.locator("#dry-run tbody td")).to_contain_text(["4", "LATE1_cancer1.jpg"])
    ada.audit()
    assert "LATE1" not in page.request.get("/proteins/").text()
    ada.click("Store 2 rows")
    expect(page.locator("tbody .badge.ok")).to_have_count(2)
    ada.sees("0Still to analyse")
    ada.audit()
    ada.click("Withdraw this batch")
    ada.sees("is withdrawn")


def test_a_gene_is_fetched_from_the_atlas(visit, site):
    site.mirror.publish(gene_xml(1, "ALPHA", antibody_xml(), synonyms=["A1"]))
    cleo = visit("cleo")
    cleo.click("Data")
    cleo.page.get_by_label("Genes").fill("ALPHA")
    cleo.click("Fetch from the Atlas")
    cleo.sees("4Cores")
    cleo.audit()
    cleo.press("/", "A", "1", "Enter")
    cleo.click("ALPHA")
    cleo.sees("Antibody HPA000007")


def test_a_training_that_cannot_succeed_says_why_on_the_overview(visit):
    ada = visit("ada")
    ada.click("Classifiers")
    ada.audit()
    ada.page.locator(".rows a").first.click()
    ada.sees("What it is")
    ada.audit()
    ada.page.go_back()
    ada.click("Train a new one")
    ada.audit()
    ada.click("Start training")
    ada.sees("Failed")
    reason = ada.page.locator("#job .error").inner_text()
    ada.click("Overview")
    ada.sees(reason[:60])
    ada.audit()


def test_a_new_person_changes_their_password_and_makes_a_token(visit):
    ada, nora = visit("ada"), visit()
    ada.page.locator(".menu summary").click()
    ada.click("People")
    ada.page.get_by_label("Username").fill("nora")
    ada.click("Add")
    password = ada.page.locator("#secret").inner_text()
    ada.audit()

    nora.page.goto("/")
    nora.audit()
    nora.log_in("nora", password)
    nora.page.goto("/account/")
    nora.page.get_by_label("Old password").fill(password)
    for field in nora.page.get_by_label("New password").all():
        field.fill("a much better password")
    nora.click("Change password")
    nora.sees("Your password is changed")
    nora.page.get_by_label("Name of a new token").fill("Notebook")
    nora.click("Create token")
    token = nora.page.locator("#secret").inner_text()
    nora.audit()
    asked = visit().page.request.get("/api/v1/proteins/", headers={"Authorization": f"Bearer {token}"})
    assert "UP1" in asked.text()

    nora.page.goto("/api/v1/docs/")
    expect(nora.page.locator("body")).to_contain_text("/api/v1/proteins/")
