from tests.atlas.api.conftest import api, as_role, mirror, study  # noqa: F401
