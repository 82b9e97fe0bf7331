(function_declaration name: [
  (identifier) @name
  (dot_index_expression field: (_) @name)
  (method_index_expression table: (identifier) @owner method: (_) @name)]) @function
(assignment_statement (variable_list name: [
  (identifier) @name (dot_index_expression field: (_) @name)])) @value
[(function_definition) (for_statement)] @local
