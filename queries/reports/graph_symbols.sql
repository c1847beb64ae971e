-- One row per symbol of a store, in the order by which graph_edges.sql numbers them.
select * exclude (store)
from symbols
where store = {store}
qualify row_number() over (partition by symbol_id) = 1
order by symbol_id
