-- One set of rates for a model in this history, with the dates, times and context sizes that it holds for.
--
-- model: The model's id, as logged.
-- tier: `standard`, `fast`, `flex` or `ultrafast`.
-- region: `us` for US-only inference, `local` for a model that you run yourself, else `global`.
-- priced_as: The entry that the id was matched to.
-- valid_from: The first UTC day. Null if there is none.
-- valid_to: The last UTC day. Null if there is none.
-- from_minute: The minute of the UTC day at which it starts: 0, unless the model has off-peak prices.
-- to_minute: The minute of the UTC day at which it has ended: 1440, unless the model has off-peak prices.
-- above_context: It holds for a whole request whose context has more tokens than this.
-- up_to_context: The largest context that it holds for. Null if there is none.
-- input_usd_per_mtok: Dollars per million input tokens.
-- output_usd_per_mtok: Dollars per million output tokens.
-- cache_read_usd_per_mtok: Dollars per million tokens read from the cache.
-- cache_write_usd_per_mtok: Dollars per million tokens written to the cache for five minutes.
-- cache_write_1h_usd_per_mtok: Dollars per million tokens written to the cache for an hour.
-- web_search_usd: Dollars per web search.
-- source: Where the rates came from.
select * from given.prices
union
select * from given.message_prices
