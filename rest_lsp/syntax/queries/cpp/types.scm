(this) @self
(_ (base_class_clause (type_identifier) @base))
