"""The private members of libraries that Tieout relies on. Run this before raising a cap in pyproject.toml."""

import pytest
from asyncmy.connection import Connection, MySQLResult
from asyncmy.cursors import SSCursor
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.render.view import DefaultJinjaPageView


@pytest.mark.parametrize(
    ("owner", "member"),
    [
        *((Connection, name) for name in ("_get_server_information", "_fill_buffer")),
        *((Connection(), name) for name in ("_client_flag", "_transport", "_ssl_context")),
        (MySQLResult, "_take_pending_rows"),
        *((Connection().cursor(SSCursor), name) for name in ("_result", "_show_warnings")),
        *((BatchExpectation, name) for name in ("_validate", "_diagnostic_unexpected_table_renderer")),
        *((DefaultJinjaPageView, name) for name in ("_get_template", "_template")),
    ],
)
def test_a_private_member_that_we_use_or_override_is_still_there(owner, member):
    assert hasattr(owner, member)
