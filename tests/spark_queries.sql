-- Ad-hoc queries that must give the same rows on both engines, one to a line. Most aim at a place where the two differ.
select model, sum(cost_usd), avg(cost_usd), count(*) from requests group by all order by 2 desc, 1
from spend order by all limit 50
select * exclude (source_file) from requests order by request_id limit 20 offset 3
select * from cache_misses order by request_id
select count(*) from messages
select role, max(length(text)), min(upper(left(text, 5))), count(*) filter (text ilike '%THE%') from messages group by role order by all desc
select sum(cast(output_tokens / 7 as bigint)), sum((cost_usd * 1000)::int), sum(output_tokens // 7), sum(-output_tokens % 7) from requests
select x, x::int, (x::double)::int, round(x), round(x::double), round(x::double + 0.175, 2), floor(x), ceil(x::double) from (values (0.5), (1.5), (2.5), (-2.5), (null)) as t(x) order by x
select a / b, a // b, a % b, cast(a / 3 as decimal(18, 6)), a * 0.1, a * 1e-1, abs(a) from (values (7, 2), (-7, 2), (1, 0), (-1, 0), (null, 1)) as t(a, b) order by a, b
select sum(cost_usd) / count(*), sum(cost_usd) / sum(output_tokens), sum(cost_usd * 1e0), stddev(output_tokens) from requests
select requested_at::date as day, sum(cost_usd) as usd, sum(sum(cost_usd)) over (order by day rows 6 preceding), rank() over (order by usd desc) from requests group by day order by day
select isodow(requested_at), dayofweek(requested_at), hour(requested_at), extract(month from requested_at), count(*) from requests group by all order by all
select t, t::date, t::timestamp, date_trunc('day', t), date_trunc('hour', t), date_trunc('week', t), date_trunc('month', t::date), t at time zone 'Asia/Kathmandu', strftime(t, '%b %-d, %Y at %H:%M:%S'), year(t), quarter(t), day(t), minute(t), epoch(t), epoch(t::date), t::date::timestamptz from (values (timestamptz '2026-11-01 05:30:00+00'), (timestamptz '2026-11-01 06:30:00+00'), (timestamptz '2026-03-09 03:59:59.5+00'), (timestamptz '2027-01-01 01:00:00+00')) as times(t) order by t
select t > '2026-07-01', t >= date '2026-07-01', t between '2026-06-30 21:00' and '2026-06-30 23:00', t::date + 1, t::date - 7, t::date - date '2026-01-01', t::date in ('2026-06-30'), greatest(t, date '2026-07-01') from (values (timestamptz '2026-07-01 02:00:00+00')) as times(t)
select count(*) from requests where requested_at >= current_date - interval 20 days and requested_at < now() + interval 2 days
select project, model, sum(cost_usd) as usd from requests group by project, model qualify row_number() over (partition by project order by usd desc) = 1 order by -usd, project limit 3
select request_id from requests qualify output_tokens = max(output_tokens) over (partition by model) order by requested_at desc, request_id
select request_id, lag(output_tokens) over w, lead(model, 2) over w, dense_rank() over w, count(*) filter (output_tokens > 300) over w from requests window w as (partition by session_id order by requested_at, request_id) order by 1 limit 200
select agent, median(output_tokens), quantile_cont(output_tokens, 0.25), quantile_disc(output_tokens, 0.9), arg_max(request_id, (cost_usd, request_id)), count_if(output_tokens > 300), bool_or(is_aggregate), bool_and(not is_aggregate), count(distinct model) from requests group by rollup (agent) order by agent nulls first
select arg_max(v, k), arg_min(v, k), list(v order by k desc), string_agg(v, '; ' order by k), list(v) filter (k > 9), string_agg(v) filter (k > 9), any_value(v) filter (k < 3), quantile_disc(k, 0.5), sum(k > 1), weighted_avg(k, k) from (values (1, null), (2, 'b'), (3, 'a'), (4, null)) as t(k, v)
select agent, string_agg(distinct model, ', ' order by model) from spend group by agent order by agent
select t, t || 1, concat(t, null, true), concat_ws('-', t, 2), t like 'a\_%', t not like '%''%', substr(t, 2, 3), lower(t), starts_with(t, 'a'), ends_with(t, 'b'), contains(t, '$'), length(t) from (values ('a\_b'), ('a_b'), ('it''s "${env:HOME}" {x} :y `z` -- é😀'), (null)) as texts(t) order by t
select coalesce(a, b), greatest(a, b), least(a, b), nullif(a, 1), a is distinct from b, a not in (1, null), case a when 1 then 'one' else 'other' end, if(a > 1, a, 0.5) from (values (1, null), (null, 2.5), (3, 1.5)) as t(a, b) order by a desc
with a as (select 1 as x) select * from a, (with a as (select 2 as y) select * from a) as b
with requests as (select model from requests where agent = 'claude') select distinct model from requests order by 1
select title, (select sum(cost_usd) from requests where requests.session_id = sessions.session_id and output_tokens > 10) as usd from sessions order by session_id limit 20
select session_id from sessions where exists (select 1 from cache_misses as m where m.session_id = sessions.session_id) and session_id in (select session_id from spend) order by 1
select count(*), count(title) from spend semi join cache_misses using (session_id) left join sessions using (session_id)
select count(*) from sessions anti join cache_misses using (session_id)
select agent from spend union select model from spend except select 'claude' order by all
select agent, agent, count(*) as "Two Words" from spend group by agent having "Two Words" > 1 order by 1
select model from requests where false
select sum(x), max(t) from (select 0 as x, date '2026-07-01' as t union all select cost_usd, requested_at from requests union all (select null, null))
select agent as a, model as a, count(*) from spend group by all order by 2 desc, 1
select agent as model, model as agent, sum(requests) as requests from spend group by 1, 2 having sum(requests) > 1 order by agent desc, sum(requests) + 1
select distinct lower(model) from spend order by lower(model) desc
select cost_usd from requests order by output_tokens desc, request_id limit 5
select sum(cost_usd) * sum(cost_usd), sum(cost_usd) * 0.3333333, sum(cache_read_tokens) * sum(cache_read_tokens) * 1000000, sum(input_tokens) * 100 // sum(output_tokens), sum(input_tokens) * 100 % 7, 100 * sum(input_tokens) / count(*) from requests
