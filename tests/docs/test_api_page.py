"""The API reference follows the code."""

from docs import api


def test_api_page_is_up_to_date():
    written = api.PAGE.read_text("utf-8")
    assert written == api.page(), "docs/api.md is stale. Run: python docs/api.py"
