-- One row per bank.
select b.bank_name as name, nullif(b.bank_name, 'all') as category, fact_count as facts, d.bank_name is not null as is_dirty,
    b.updated_at as updated_at
from memory_banks as b
left join memory_bank_dirty as d on d.bank_name = b.bank_name
