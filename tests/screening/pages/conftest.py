from tests.atlas.pages.conftest import admin, colleague, curator, quick_passwords, study  # noqa: F401
