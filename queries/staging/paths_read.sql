-- The files that a call reads, by its tool's name and the JSON of its input.
case
    when lower(name) in ('read', 'read_file', 'readfile', 'read_file_v2', 'view', 'view_file', 'open_file') then [
        coalesce(
            input ->> 'file_path', input ->> 'filePath', input ->> 'absolute_path', input ->> 'target_file', input ->> 'path'
        )
    ]
    else regexp_extract_all(
        staging.command_in(input),
        '(?:^|&&|;|\n) *(?:cat|head|tail|nl|sed -n)(?: +(?:-\w+|\+?\d+|[''"]?[\d,;p$]+p[''"]?))* +[''"]?([\w./~@+-]*[/.][\w.@+-]*\w)',
        1
    )
end
