// A person approves each deletion.
@id("ask-before-delete")
forbid (principal, action == Action::"delete", resource)
unless { context.approved };
