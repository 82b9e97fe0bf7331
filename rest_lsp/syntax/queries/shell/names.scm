(function_definition) @function

(variable_name) @use
(command_name (word) @use.call)

(function_definition name: (_) @binding.call.global)
[(variable_assignment name: (variable_name) @binding.soft.global)
 (for_statement variable: (_) @binding.soft.global)]
(declaration_command ["local" "declare" "typeset"] [
  (variable_name) @binding (variable_assignment name: (variable_name) @binding)])
; `A=1 command` sets a variable that the command reads.
(command (variable_assignment name: (_) @label))
