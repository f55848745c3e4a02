from io import StringIO

import pytest
from django.contrib.auth import authenticate
from django.core.management import CommandError, call_command

from atlas.accounts.people import find_token

pytestmark = pytest.mark.django_db


def run(*arguments):
    call_command(*arguments, stdout=(printed := StringIO()))
    return printed.getvalue().strip()


def test_the_printed_password_logs_in():
    password = run("user", "add", "reader", "--role", "curator").rpartition(" ")[2]
    assert authenticate(username="reader", password=password).role == "curator"


def test_a_token_ends_with_its_revocation_or_its_account():
    run("user", "add", "pipeline")
    first, second = run("token", "create", "pipeline"), run("token", "create", "pipeline")
    run("token", "revoke", run("token", "list").split()[0])
    assert (find_token(first), find_token(second).user.username) == (None, "pipeline")
    run("user", "close", "pipeline")
    assert find_token(second) is None


def test_the_last_admin_stays():
    run("user", "add", "boss", "--role", "admin")
    with pytest.raises(CommandError, match="only admin"):
        run("user", "role", "boss", "viewer")
