// Users' policies are written against the schema, and the fixed policies hold in every server.
@id("keep-the-contract")
@reason("the schema and the fixed policies are edited in place, never removed")
forbid (principal, action in [Action::"move", Action::"delete"], resource)
when { resource in Directory::"schema" || resource in Directory::"policies" };
