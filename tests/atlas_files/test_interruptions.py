import pytest

from atlas.ingest import sheets, tables, xml_genes
from atlas.ingest.files import ingest_paths
from atlas.models import Batch, GeneSummary, Target, TissueImage
from tests.support.atlas_files import CANCER_HEADER, antibody_xml, gene_xml, table
from tests.support.builders import tiny_png
from tests.support.uploading import core_sheet

pytestmark = pytest.mark.django_db


@pytest.fixture
def interrupt(tmp_path, monkeypatch):
    """Loads a file with Ctrl-C pressed at a function's second call. Returns its batch and its path."""

    def interrupt(content, module, name):
        path, function, calls = tmp_path / "file", getattr(module, name), []
        path.write_bytes(content)

        def interrupted(*arguments, **options):
            calls.append(function(*arguments, **options))
            if len(calls) == 2:
                raise KeyboardInterrupt
            return calls[-1]

        monkeypatch.setattr(module, name, interrupted)
        with pytest.raises(KeyboardInterrupt):
            list(ingest_paths([path]))
        return Batch.objects.get(), path

    return interrupt


def genes(model):
    return sorted(model.objects.current().values_list("protein__name", flat=True))


def test_interrupted_xml_keeps_its_whole_genes(interrupt):
    both = gene_xml(1, "A", antibody_xml(1)) + gene_xml(2, "B", antibody_xml(2))
    batch, path = interrupt(both.replace(b"</proteinAtlas><proteinAtlas>", b""), xml_genes, "store_antibody")
    assert (batch.state, batch.counts, genes(Target)) == ("done", {"added": 1, "failed": 1}, ["A"])
    list(ingest_paths([path]))
    assert genes(Target) == ["A", "B"]


def test_an_interrupted_table_fails_and_changes_nothing(interrupt, monkeypatch):
    monkeypatch.setattr(tables, "GENES_PER_TRANSACTION", 1)
    content = table(CANCER_HEADER, "1,A,glioma,1,0,0,0", "2,B,glioma,1,0,0,0")
    batch, path = interrupt(content, tables, "store_summaries")
    assert (batch.state, batch.counts, genes(GeneSummary)) == ("failed", {"failed": 1}, [])
    list(ingest_paths([path]))
    assert genes(GeneSummary) == ["A", "B"]


def test_an_interrupted_sheet_fails_and_changes_nothing(interrupt, tmp_path):
    for seed in (1, 2):
        (tmp_path / f"{seed}.png").write_bytes(tiny_png(seed))
    batch, path = interrupt(core_sheet("1.png", "2.png"), sheets, "store_row")
    assert (batch.state, batch.counts, TissueImage.objects.current().count()) == ("failed", {"failed": 1}, 0)
    list(ingest_paths([path]))
    assert TissueImage.objects.current().count() == 2
