-- One row per tool call in the ledger.
select ts as called_at, project_path, tool_name as tool, before_tokens, after_tokens
from savings_ledger
