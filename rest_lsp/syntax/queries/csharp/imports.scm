(using_directive) @statement
