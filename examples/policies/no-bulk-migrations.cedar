// replace_in_files does not see the migrations, so a rename leaves them as they were.
@id("no-bulk-migrations")
forbid (principal, action, resource in Directory::"db/migrations")
when { context.tool == "replace_in_files" };
