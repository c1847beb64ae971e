-- One function, type, file or other symbol in a code graph of tracedecay.
--
-- store: The store that has it.
-- symbol_id: Its id in that store, which changes when its code moves.
-- kind: Such as `function` or `class`.
-- name: Its name.
-- qualified_name: Its name with those that enclose it.
-- path: Its file.
-- start_line: Its first line, from 1.
-- end_line: Its last line.
-- signature: Its declaration, with secrets masked.
-- parent_id: The symbol that contains it.
-- doc: Its documentation, with secrets masked.
-- family: `function`, `type`, `trait`, `module`, `value`, `impl` or `other`, by its kind.
-- language: Its file's language, by the ending of its name.
select
    * replace (staging.mask(signature) as signature, staging.mask(doc) as doc),
    case
        when kind in (
            'function', 'method', 'arrow_function', 'procedure', 'constructor', 'struct_method', 'abstract_method', 'macro'
        ) then 'function'
        when kind in (
            'struct', 'class', 'enum', 'enum_variant', 'union', 'record', 'data_class', 'case_class', 'sealed_class',
            'inner_class', 'typedef', 'type_alias', 'pascal_record'
        ) then 'type'
        when kind in ('trait', 'interface', 'interface_type', 'annotation', 'delegate') then 'trait'
        when kind in (
            'module', 'namespace', 'package', 'file', 'library', 'go_package', 'scala_package', 'kotlin_package',
            'pascal_unit', 'pascal_program'
        ) then 'module'
        when kind in ('const', 'static', 'field', 'property', 'val', 'var', 'csharp_property', 'event') then 'value'
        when kind = 'impl' then 'impl'
        else 'other'
    end as family,
    coalesce(
        map {
            '': 'unknown', 'rs': 'rust', 'ts': 'typescript', 'tsx': 'typescript', 'js': 'javascript', 'jsx': 'javascript',
            'mjs': 'javascript', 'cjs': 'javascript', 'py': 'python', 'go': 'go', 'java': 'java', 'scala': 'scala',
            'sc': 'scala', 'c': 'c', 'h': 'c', 'cc': 'cpp', 'cpp': 'cpp', 'cxx': 'cpp', 'hpp': 'cpp', 'hh': 'cpp',
            'hxx': 'cpp', 'kt': 'kotlin', 'kts': 'kotlin', 'cs': 'csharp', 'swift': 'swift', 'rb': 'ruby', 'php': 'php',
            'lua': 'lua', 'zig': 'zig', 'sh': 'shell', 'bash': 'shell', 'zsh': 'shell', 'md': 'markdown', 'mdx': 'markdown',
            'json': 'json', 'toml': 'toml', 'yaml': 'yaml', 'yml': 'yaml', 'sql': 'sql', 'html': 'web', 'css': 'web'
        }[lower(regexp_extract(path, '\.([^./\\]+)$', 1))],
        'other'
    ) as language
from stored.symbols
