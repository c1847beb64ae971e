-- Logged usage and the text that none covers, side by side. Their figures have columns of their own.
select day, session, agent, project, branch, model, 'actual' as basis, false as is_approximate, requests,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd,
    null as unlogged_tokens, null as unlogged_usd
from selected
union all
select day, session, agent, project, branch, model, basis, is_approximate, null,
    null, null, null, null, null,
    input_tokens + output_tokens, cost_usd
from unlogged
