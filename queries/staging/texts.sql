-- One row per piece of text in the segments, unmasked and with repeats. `row_id` and `field` name it.
select row_id, 0 as field, text from archived.parts
union all
select row_id, 1, thinking from archived.parts
union all
select row_id, 2, input from archived.calls
union all
select row_id, 3, output from archived.results
