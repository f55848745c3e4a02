import pytest

from tests.support.builders import make_user
from tests.support.visiting import Visitor, build_study


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def curator(db):
    return Visitor(make_user("curator"))


@pytest.fixture
def colleague(db):
    return Visitor(make_user("curator", "colleague"))


@pytest.fixture
def admin(db):
    return Visitor(make_user("admin"))


@pytest.fixture
def study(curator):
    return build_study(curator.user)
