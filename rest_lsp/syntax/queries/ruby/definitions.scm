(class name: [(constant) @name (scope_resolution name: (_) @name)]) @type
(module name: [(constant) @name (scope_resolution name: (_) @name)]) @type
(method name: (identifier) @name) @function
(singleton_method name: (identifier) @name) @function
(assignment left: (constant) @name) @value
(call method: (_) @_attr arguments: (_ (simple_symbol) @name @value)
  (#any-of? @_attr "attr_reader" "attr_accessor"))
