[(function_declaration) (function_definition)] @function
[(block) (for_statement) (repeat_statement)] @scope
(repeat_statement body: (_) @same)

(identifier) @use
[(dot_index_expression field: (_) @label) (method_index_expression method: (_) @label)
 (field . name: (identifier) @label)]

(variable_list name: (identifier) @binding.soft.global)
(function_declaration name: (identifier) @binding.soft.global.outside)
(function_declaration "local" name: (identifier) @binding.outside)
(variable_declaration [
  (variable_list name: (identifier) @binding.fresh)
  (assignment_statement (variable_list name: (identifier) @binding.fresh))]) @since
[(parameters name: (_) @binding) (for_numeric_clause name: (_) @binding)]
(for_generic_clause (variable_list name: (_) @binding)) @since
