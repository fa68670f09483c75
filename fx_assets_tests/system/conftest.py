from fx_assets_tests.delivery.conftest import pg, postgres  # noqa: F401
