-- One file that has been read into the archive.
--
-- path: Where it was last read.
-- reader: The reader that read it: an agent's, a store's, or `export`.
-- account: The account that its folder had when it was read.
-- size_bytes: Its size when it was last read.
-- lines: How many whole lines have been read.
-- bad_lines: How many of them were damaged. The whole records on those lines were still read.
-- unknown_records: How many records had a type that the reader does not know.
-- problems: The first 100 damaged lines, each with its number and cause.
-- error: Why the file could not be read to its end.
-- has_text: Whether its text has been read, and not only its usage.
-- is_present: Whether the file still exists. Its rows stay either way.
select *
from given.sources
