-- No row: the store has no usage.
select null as request_id where false
