"""All that may leave the machine, to any kind of target. A column that is not named here is never sent."""

from typing import Literal, NamedTuple

from workbench.sqltext import query_file

Layer = Literal["figures", "text"]  # Text goes only for the projects that opt in.

IDENTITY = ("origin", "user", "machine")  # Every row that is sent starts with these.

_PLACE = "session_id root_session_id agent project"
_TOKENS = "input_tokens output_tokens cache_read_tokens cache_write_tokens cache_write_1h_tokens reasoning_tokens"
_PATH_START = r"(^|[:/])(~|\.\.?)?[/\\]"  # Also after a drive or a provider, but not the slash of `vendor/model`.
REDUCED = {
    # Two projects of one name are told apart by their parents' names. Where no path is logged, the name may be a
    # whole path with dashes for slashes, as Cursor's is.
    "project": r"""nullif(if(
        project in (
            select project from staging.session_facts group by 1 having bool_and(not regexp_matches(cwd, '[/\\]'))
        ),
        regexp_extract(project, '[^-]*$'),
        regexp_extract(project, '[^/\\]*$')
    ), '')""",
    # A local model may be named by its path, and some agents' requests by their model.
    "model": rf"if(regexp_matches(model, '{_PATH_START}'), regexp_extract(model, '[^/\\]*$'), model)",
    "request_id": f"if(regexp_matches(request_id, '{_PATH_START}'), "
    "split_part(request_id, ':', 1) || ':' || md5(request_id), request_id)",
    # A model can call a tool that does not exist, with a whole command for its name. Only our own names have spaces.
    "name": r"""if(
        name in (
            'inherited context', 'kept through compaction', 'unlogged growth', 'no context logged', 'web search fee'
        ),
        name,
        regexp_extract(name, '^[\pL\pN_.:@-]*(/[\pL\pN_-]+$)?')
    )""",
}


class Sendable(NamedTuple):
    layer: Layer
    key: str  # Rows with the same value here, from two machines, are copies.
    names: str
    source: str = ""  # The default is the public table of the same name.

    @property
    def columns(self) -> list[str]:
        return self.names.split()

    def choice(self, rows: str) -> str:
        """The SQL that takes, of the contested sessions in `rows`, what counts."""
        if self.key == "session_id":
            return query_file("team/contested_sessions").format(table=rows)
        reply = "request_id" if self.key == "request_id" else "message_id"
        return query_file("team/contested_rows").format(table=rows, key=self.key, reply=reply)


TABLES = {
    "sessions": Sendable(
        "figures",
        "session_id",
        f"{_PLACE} parent_session_id forked_from_session_id agent_version account branch started_at ended_at requests "
        "cost_usd reported_cost_usd source is_second_hand source_rank",
        "sessions join (select session_id, source_rank from staging.session_facts) using (session_id)",
    ),
    "requests": Sendable(
        "figures",
        "request_id",
        f"request_id {_PLACE} account branch model requested_at {_TOKENS} context_tokens web_searches tier region "
        "cost_usd reported_cost_usd price_source is_output_partial is_aggregate request_count source_rank "
        "has_provider_id above_context input_rate output_rate read_rate write_rate write_1h_rate search_rate",
        "staging.rated_requests",
    ),
    "spend": Sendable(
        "figures",
        "session_id",
        f"started_at {_PLACE} account branch model tier price_source requests unpriced_requests partial_requests "
        f"{_TOKENS} cost_usd rates web_searches first_at last_at last_context_tokens",
        "staging.rated_spend",
    ),
    "message_tokens": Sendable(
        "figures",
        "message_id",
        f"message_id {_PLACE} account branch kind model created_at input_tokens output_tokens basis vocabulary "
        "is_approximate cost_usd price_source",
    ),
    "context_steps": Sendable(
        "figures",
        "request_id",
        f"request_id {_PLACE} step requested_at entry_usd_per_token carried_usd_per_token output_usd cause "
        "idle_seconds missed_tokens lasts_an_hour",
        "context_steps join (select request_id, cause, idle_seconds, missed_tokens, lasts_an_hour "
        "from staging.request_steps) using (request_id)",
    ),
    "context_items": Sendable(
        "figures",
        "session_id",
        f"{_PLACE} last_at message_id tool_call_id child_session_id kind name target_kind entered_at step tokens "
        "requests is_repeat cost_usd",
    ),
    "cost_attribution": Sendable("figures", "session_id", f"{_PLACE} last_at kind name cost_usd"),
    "cache_misses": Sendable(
        "figures",
        "request_id",
        f"request_id {_PLACE} message_id model requested_at cause idle_seconds tokens wasted_usd",
    ),
    "timeline": Sendable(
        "figures",
        "message_id",
        f"message_id {_PLACE} ordinal role kind created_at model characters calls failed_calls is_interruption "
        "context_tokens cost_usd active_seconds response_seconds",
    ),
    "call_signals": Sendable(
        "figures",
        "tool_call_id",
        f"tool_call_id {_PLACE} message_id number name category called_at seconds is_failed is_retry streak cost_usd",
    ),
    "session_health": Sendable(
        "figures",
        "session_id",
        f"{_PLACE} parent_session_id model started_at last_at messages prompts calling_replies active_seconds calls "
        "failures failure_share retries churned_files longest_failure_streak final_failure_streak compactions "
        "mid_task_compactions peak_context_tokens context_pressure outcome confidence score grade cost_usd wasted_usd "
        "total_cost_usd total_wasted_usd",
    ),
    "session_signals": Sendable(
        "figures", "session_id", "session_id signal message_id tool_call_id ordinal created_at"
    ),
    "health_penalties": Sendable("figures", "session_id", "session_id penalty points occurrences message_ids"),
    "compactions": Sendable(
        "figures",
        "message_id",
        "session_id message_id ordinal created_at is_logged tokens_before tokens_after is_mid_task",
    ),
    "fingerprints": Sendable(
        "figures",
        "request_id",
        "session_id request_id line_fingerprint counter_fingerprint counter_turn_id may_be_inherited copy_rank "
        "requested_at line ancestor_session_id",
        f"({query_file('team/fingerprints')}\n)",
    ),
    "kinship": Sendable("figures", "session_id", "session_id kin_hash", f"({query_file('team/kinship')}\n)"),
    # The views that these are read from mask secrets.
    "titles": Sendable("text", "session_id", "session_id title is_quoted", "staging.session_titles"),
    "messages": Sendable(
        "text", "message_id", "message_id session_id ordinal role kind created_at model request_id text thinking"
    ),
    "tool_calls": Sendable(
        "text",
        "tool_call_id",
        "tool_call_id session_id message_id name called_at finished_at is_error exit_code child_session_id "
        "input output number",
        "tool_calls left join (select session_id, tool_call_id, number from call_signals) "
        "using (session_id, tool_call_id)",
    ),
    "file_edits": Sendable(
        "text", "tool_call_id", "tool_call_id session_id message_id edited_at path operation lines_added lines_removed"
    ),
}


EVIDENCE = ("fingerprints", "kinship")  # These only serve to find copies, and are none of a team's tables.


def tables_of(layer: Layer) -> list[str]:
    return [name for name, table in TABLES.items() if table.layer == layer]


def allowed_sql(name: str) -> str:
    """All the rows of a table, as they may be sent."""
    table = TABLES[name]
    columns = (f"{REDUCED[column]} as {column}" if column in REDUCED else column for column in table.columns)
    return f"select {', '.join(columns)} from {table.source or name}"
