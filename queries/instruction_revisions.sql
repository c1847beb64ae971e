-- One version of an instruction file: a commit that changed it or, outside git, a snapshot of our own.
--
-- path: The file.
-- changed_at: The time of the commit, or of the file when the snapshot was taken.
-- source: `git` or `snapshot`.
-- summary: The commit's subject.
-- is_first_sight: Whether it is our first snapshot, and so no change.
-- diff: What changed.
select path, changed_at, source, staging.mask(summary) as summary, is_first_sight, staging.mask(diff) as diff
from stored.instruction_revisions
