"""What each format's first version stored must open whole in every later one. Never write these fixtures again.

They hold four invented sessions whose transcripts are gone, one of them forgotten, and one turn of Ask.
"""

import tarfile
from decimal import Decimal

from conftest import PROJECT
from transcripts import Claude

import workbench
from workbench.access.login import Login
from workbench.backup import restore

STORED = PROJECT / "data-fixtures/stored"
PASSWORD = "only a fixture"
# Each request has 1,000 tokens in and 100 out: at $5 and $25 a million for Claude, and $5 and $30 for Codex.
COSTS = [("claude", 4, Decimal("0.03")), ("codex", 1, Decimal("0.008")), ("workbench", 2, Decimal("0.019"))]
BY_AGENT = "select agent, count(*), sum(cost_usd) from requests group by agent order by agent"


def test_a_workbench_folder_of_format_1(home, tmp_path, run):
    restore(STORED / "format-1.backup", PASSWORD)
    Claude("gone").user("Forget this").reply("g", "Forgotten.").write(home)
    history = workbench.open()

    def column(query):
        return sorted(history.sql(query).to_series())

    assert (history.zone, history.sql(BY_AGENT).rows()) == ("Europe/Berlin", COSTS)
    assert column("select text from messages where text is not null") == [
        "Add a test", "Added.", "Fix the login", "Look around", "Nothing else.", "The cookie had expired.",
    ]  # fmt: skip
    assert (column("select output from tool_calls"), len(column("from file_edits"))) == (["Written"], 1)
    assert column("select kind || ' ' || value from marks") == ["label auth", "pin claude:r", "star "]
    assert history.search("cookie").total == 1
    assert "Renew the cookie" in history.recall.brief()
    assert "It is 42." in run("conversation", "show", "last").out
    assert "We chose cookies" in run("ledger", "search", "cookies").out
    assert ("weekly" in run("schedule", "list").out, "Finance" in run("link", "list").out) == (True, True)
    assert (login := Login(tmp_path / "workbench")).is_session(login.log_in(PASSWORD, "", "here"))


def test_a_team_folder_of_format_1(tmp_path):
    with tarfile.open(STORED / "team-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert workbench.open(team=tmp_path / "team").sql(BY_AGENT).rows() == COSTS
