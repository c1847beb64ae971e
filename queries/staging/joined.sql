-- The text of a message, from a list of its parts, each with its line and id first.
case
    when len(parts) = 1 then parts[1][3]
    else list_aggregate(list_transform(list_sort(parts), lambda part: part[3]), 'string_agg', chr(10) || chr(10))
end
