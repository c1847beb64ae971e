-- One message or summary that an LCM summary stands for.
--
-- store: The store that has it.
-- summary_id: The summary.
-- position: Its place among that summary's sources.
-- kind: `message` or `summary`.
-- source_id: Its id in `context_messages` or in `summaries`.
select *
from stored.summary_sources
