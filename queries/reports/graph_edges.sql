-- One row per edge of a store whose ends both exist, with each end's place among the symbols.
with

places as (
    select symbol_id, cast(row_number() over (order by symbol_id) - 1 as integer) as place
    from (select distinct symbol_id from symbols where store = {store})
)

select sources.place as source, targets.place as target, kind, line
from symbol_edges
join places as sources on sources.symbol_id = source_id
join places as targets on targets.symbol_id = target_id
where store = {store}
order by source, target, line, kind
