[(function_definition) (lambda)] @function
[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope
(class_definition) @class.closed
(class_definition superclasses: (_) @outside)
(function_definition return_type: (_) @outside)
(default_parameter value: (_) @outside)
(typed_parameter type: (_) @outside)
(typed_default_parameter type: (_) @outside)
(typed_default_parameter value: (_) @outside)
(_ body: (_) . (for_in_clause right: (_) @outside))

(identifier) @use
(type (string . (string_start) . (string_content) @use . (string_end)))
(type (binary_operator (string . (string_start) . (string_content) @use . (string_end))))
(assignment left: (identifier) @_all right: (_ (string (string_content) @use)) (#eq? @_all "__all__"))
[(global_statement (identifier) @use.borrows) (nonlocal_statement (identifier) @use.borrows)]

(attribute object: (_) @receiver attribute: (_) @member)
(assignment left: (attribute object: (identifier) @receiver attribute: (_) @field)
  (#any-of? @receiver "self" "cls"))
(assignment left: (pattern_list (attribute object: (identifier) @receiver attribute: (_) @field))
  (#any-of? @receiver "self" "cls"))
(dotted_name (identifier) @receiver . (identifier) @member)
(class_pattern (dotted_name) @receiver (case_pattern (keyword_pattern . (identifier) @member)))
(call function: (_) @callee arguments: (argument_list (keyword_argument name: (_) @keyword)))
(class_definition superclasses: (argument_list (keyword_argument name: (_) @label)))

(function_definition name: (_) @binding.outside)
(class_definition name: (_) @binding.outside) @type
[(parameters (identifier) @binding) (lambda_parameters (identifier) @binding)]
(typed_parameter . (identifier) @binding)
[(default_parameter name: (_) @binding) (typed_default_parameter name: (_) @binding)]
[(list_splat_pattern (identifier) @binding) (dictionary_splat_pattern (identifier) @binding)]
[(assignment left: (identifier) @binding) (augmented_assignment left: (identifier) @binding)]
(named_expression name: (_) @binding.hoisted)
[(for_statement left: (identifier) @binding) (for_in_clause left: (identifier) @binding)]
[(pattern_list (identifier) @binding) (tuple_pattern (identifier) @binding)]
(list_pattern (identifier) @binding)
(as_pattern_target [(identifier) @binding (tuple (identifier) @binding) (list (identifier) @binding)])
(as_pattern (case_pattern) (identifier) @binding)
(case_pattern (dotted_name . (identifier) @binding .))
(keyword_pattern (dotted_name . (identifier) @binding .))
(splat_pattern (identifier) @binding)
(type_alias_statement left: (type [(identifier) @binding (generic_type . (identifier) @binding)]))
(_ type_parameters: (type_parameter (type [
  (identifier) @binding.fresh.outside @since
  (constrained_type . (type (identifier) @binding.fresh.outside @since))])))

(import_statement (dotted_name (identifier) @label))
(import_from_statement module_name: [
  (dotted_name (identifier) @label) (relative_import (dotted_name (identifier) @label))])
(aliased_import name: (dotted_name (identifier) @label))
(import_statement (dotted_name . (identifier) @binding.imported))
(import_from_statement name: (dotted_name (identifier) @binding.imported))
(future_import_statement name: (dotted_name (identifier) @binding.imported))
(aliased_import alias: (_) @binding.imported.alias)

(assignment left: [(identifier) @typed (attribute attribute: (_) @typed)] right: (_) @type)
(assignment left: [(identifier) @typed (attribute attribute: (_) @typed)] type: (_) @type)
(typed_parameter . (identifier) @typed type: (_) @type)
(typed_default_parameter name: (_) @typed type: (_) @type)
(function_definition name: (_) @typed return_type: (_) @type)
(as_pattern . (_) @type alias: (as_pattern_target (identifier) @typed))
