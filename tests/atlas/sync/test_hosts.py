"""These work out addresses, and send nothing."""

import pytest

from atlas.errors import InputError
from atlas.sync.client import FetchError, Hosts
from atlas.sync.metadata import CANCER_TABLE


@pytest.fixture
def hosts(settings):
    settings.ATLAS_URL = ""
    return Hosts()


def test_a_release_has_its_archive_host(hosts):
    assert hosts.roots("") == ["https://www.proteinatlas.org"]
    assert hosts.roots("16.1") == ["https://v16.proteinatlas.org"]


@pytest.mark.parametrize(
    ("release", "path"), [("23", "pathology"), ("24", "tsv/cancer_data"), ("", "tsv/cancer_data")]
)
def test_a_table_is_sought_first_where_its_era_keeps_it(release, path):
    assert CANCER_TABLE.urls(["root"], release)[0] == f"root/download/{path}.tsv.zip"


@pytest.mark.parametrize("host", ["images", "www", "v18"])
def test_old_links_become_https(hosts, host):
    assert (
        hosts.permitted(f"http://{host}.proteinatlas.org/a.jpg") == f"https://{host}.proteinatlas.org/a.jpg"
    )


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/a.jpg",
        "https://www.proteinatlas.org.example.org/a.jpg",
        "https://www.proteinatlas.org@example.org/a.jpg",
        "https://www.proteinatlas.org:8443/a.jpg",
        "ftp://www.proteinatlas.org/a.jpg",
        "a.jpg",
    ],
)
def test_other_hosts_are_not_permitted(hosts, url):
    with pytest.raises(FetchError, match="not one of the configured"):
        hosts.permitted(url)


def test_a_mirror_replaces_the_atlas_and_its_password_is_in_no_address(settings):
    settings.ATLAS_URL = "https://reader:secret@mirror.example.org/atlas/"
    hosts = Hosts()
    assert hosts.roots("18") == ["https://mirror.example.org/atlas/v18", "https://mirror.example.org/atlas"]
    assert hosts.image_urls("https://images.proteinatlas.org/7/a.jpg")[0] == f"{hosts.root}/images/7/a.jpg"
    with pytest.raises(FetchError):
        hosts.permitted("https://images.proteinatlas.org/7/a.jpg")


@pytest.mark.parametrize(
    "address", ["mirror.example.org", "ftp://mirror.example.org", "http://", "http://a:b"]
)
def test_a_bad_mirror_address_names_its_setting(settings, address):
    settings.ATLAS_URL = address
    with pytest.raises(InputError, match="MARKERLENS_ATLAS_URL"):
        Hosts()
