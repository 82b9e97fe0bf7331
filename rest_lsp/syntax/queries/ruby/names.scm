[(method) (singleton_method)] @function.sealed
[(block) (do_block) (lambda)] @scope
(lambda body: (_) @same)
[(class) (module)] @class.sealed
(superclass) @outside

[(identifier) @use.value.call (constant) @use.type]
(call method: (identifier) @use.call)
(call receiver: (_) @receiver method: (identifier) @member.call)
(scope_resolution scope: (_) @receiver name: (_) @member.type)
(pair key: (hash_key_symbol) @use.short !value)
(call method: (_) @callee arguments: (_ (pair key: (hash_key_symbol) @keyword value: (_))))
[(instance_variable) (class_variable)] @field

[(class name: (constant) @binding.type.outside) (module name: (constant) @binding.type.outside)] @type
[(method name: (identifier) @binding.call.outside) (singleton_method name: (identifier) @binding.call.outside)]
(assignment left: (constant) @binding.type)
[(method_parameters (identifier) @binding) (block_parameters (identifier) @binding)
 (lambda_parameters (identifier) @binding) (destructured_parameter (identifier) @binding)
 (optional_parameter name: (_) @binding) (splat_parameter name: (_) @binding)
 (hash_splat_parameter name: (_) @binding) (keyword_parameter name: (_) @binding)
 (block_parameter name: (_) @binding)]
[(assignment left: (identifier) @binding.soft @since) (left_assignment_list (identifier) @binding.soft @since)
 (operator_assignment left: (identifier) @binding.soft @since) (for pattern: (identifier) @binding.soft)
 (exception_variable (identifier) @binding.soft)]
