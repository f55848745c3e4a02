import pytest

from tests.support.atlas_files import antibody_xml, gene_xml


@pytest.fixture
def mirror(atlas, transactional_db):
    """Holds ALPHA: two normal and two cancer cores of the colon, one of the liver, and one field."""
    atlas.publish(gene_xml(1, "ALPHA", antibody_xml(liver=[5], fields=[9]), synonyms=["A1"]))
    return atlas
