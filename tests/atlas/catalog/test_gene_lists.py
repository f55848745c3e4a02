import pytest

from atlas.catalog.gene_lists import expand_genes
from atlas.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "TP53\nCA2\n",
        "\ufeffTP53\r\n\r\nCA2\r\nTP53",
        "# My genes\nTP53 # well known\nCA2\n",
        "TP53, CA2",
        "TP53;CA2\n",
        "Gene\nTP53\nCA2\n",
        "rank,gene,note\n1,TP53,a b\n2,CA2,\n",
        "Gene symbol\tlogFC\nTP53\t1.5\nCA2\t-3\n",
        "# Genes\nTP53\n# Lost in cancer\nCA2\n",
        "Symbol\nTP53\nCA2\n",
    ],
)
def test_a_file_of_genes_as_people_save_it(tmp_path, text):
    (tmp_path / "genes.txt").write_text(text)
    assert expand_genes([str(tmp_path / "genes.txt")]) == ["TP53", "CA2"]


def test_a_file_with_no_gene_is_refused(tmp_path):
    (tmp_path / "genes.txt").write_text("# None yet\n")
    with pytest.raises(InputError, match=r"genes\.txt"):
        expand_genes([str(tmp_path / "genes.txt")])


def test_arguments_may_mix_genes_and_the_built_in_list():
    genes = expand_genes(["CA2,CA4", "Colon-Markers", "CA2"])
    assert genes[:2] == ["CA2", "CA4"]
    assert len(genes) == 24
    assert len(expand_genes([",".join(f"GENE{number}" for number in range(100))])) == 100
