(create_table (object_reference name: (_) @name)) @type
(create_type (object_reference name: (_) @name)) @type
(alter_table (object_reference name: (_) @name)) @scope
(create_function (object_reference name: (_) @name)) @function
(create_view (object_reference name: (_) @name)) @value
(create_materialized_view (object_reference name: (_) @name)) @value
(column_definition name: (_) @name) @value
