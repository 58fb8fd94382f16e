from tests.support.engine import engine, image  # noqa: F401
