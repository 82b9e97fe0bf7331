(using_declaration) @statement
