((identifier) @self (#any-of? @self "self" "cls" "Self"))
((identifier) @super (#eq? @super "super"))
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @base))
(attribute attribute: (_) @means)
(call function: (_) @means)
[(type (_) @means) (await (_) @means) (parenthesized_expression (_) @means) (dotted_name (_) @means .)]
(string . (string_start) . (string_content) @means . (string_end) (#match? @means "^[A-Z]\\w*$"))
(binary_operator left: (_) @means right: (none))
(generic_type (identifier) @_wrapper (type_parameter . (_) @means)
  (#any-of? @_wrapper "Optional" "type" "Type" "ClassVar" "Final"))
(generic_type . (identifier) @means)
(subscript value: (identifier) @means (#match? @means "^[A-Z]"))
[(string) (list) (dictionary) (set) (list_comprehension) (dictionary_comprehension)] @builtin
((identifier) @builtin (#any-of? @builtin "str" "bytes" "int" "list" "dict" "set" "tuple"))
