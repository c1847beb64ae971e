-- One row per bank.
select bank_name as name, substr(bank_name, 5) as category, fact_count as facts, false as is_dirty, updated_at
from memory_banks
