"""Changing config.toml from the product."""

import pytest

import workbench
from workbench.settings import change_settings


def test_settings_keep_comments_and_refuse_what_is_wrong(tmp_path, configure):
    configure('# Mine\nTimeZone = "UTC"  # Why\n\n[[prices]]\nmodel = "x"\ninput = 0.10\noutput = 1\n')
    change_settings(
        home := tmp_path / "workbench",
        {"timezone": "Asia/Tokyo", "retention_days": "90", "currency.code": "EUR", "currency.per_usd": "0.92"},
    )
    text = (home / "config.toml").read_text()
    assert ('# Mine\nTimeZone = "Asia/Tokyo"  # Why\n' in text, "input = 0.10\n" in text) == (True, True)
    assert workbench.open().config.retention_days == 90
    with pytest.raises(workbench.WorkbenchError, match="Nothing was saved"):
        change_settings(home, {"timezone": "UTC", "currency.per_usd": "much"})
    assert (home / "config.toml").read_text() == text
