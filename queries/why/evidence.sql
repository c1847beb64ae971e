-- One row per place where money could have been saved, by the finding that it belongs to.
-- Small subagent tasks are not here, as those are priced again on a small model.
select
    'oversized_results' as finding,
    session_id,
    message_id,
    concat_ws(' ', name, target) || format(': {:,} tokens, held for {:,} requests', tokens, requests) as detail,
    cost_usd * (1 - {large_result} / tokens) as saving_usd
from items
where kind = 'tool' and tokens > {large_result}

union all

select 'repeated_reads', session_id, message_id, format('{}: the same {:,} tokens again', target, tokens), cost_usd
from items
where is_repeat and target_kind = 'file' and tokens > 100

union all

select 'idle_cache', session_id, message_id, format('{:,} tokens, after {:,} minutes', tokens, (idle_seconds / 60)::bigint), wasted_usd
from misses
where cause = 'idle'

union all

select 'broken_cache', session_id, message_id, format('{:,} tokens, after {:,} seconds', tokens, idle_seconds::bigint), wasted_usd
from misses
where cause = 'prefix_changed'

union all

select 'failing_loops', session_id, message_id, format('{}: failure {} in a row', name, streak), cost_usd
from chosen_calls
where streak >= 3

union all

select 'heavy_prefix', session_id, null, format('{:,} tokens before the first word', max(tokens)), sum(cost_usd * (1 - {usual_prefix} / tokens))
from items
where kind = 'prefix' and tokens > {usual_prefix}
group by session_id
