// Compiled by `palisade policy show`. Change the source that an @origin names, not this file.
// Palisade matches the patterns, and tells Cedar which Patterns a path is in.

// ==== Fixed policies and flags ====

@id("palisade:read")
@origin("built-in")
permit (principal, action in [Action::"read", Action::"list"], resource);

@id("palisade:parent-for-move")
@origin("built-in")
permit (principal, action in [Action::"create", Action::"delete"], resource in Pattern::"palisade:parent-for-move");

@id("palisade:undo-by-person")
@origin("built-in")
permit (principal, action in Action::"write", resource in Pattern::"palisade:undo-by-person");

@id("palisade:made-by-command")
@origin("built-in")
permit (principal, action in [Action::"edit", Action::"move", Action::"delete"], resource in Pattern::"palisade:made-by-command");

@id("palisade:gains-access")
@origin("built-in")
@reason("no entry may move to where more is allowed on it. A person can move it")
forbid (principal, action == Action::"move", resource in Pattern::"palisade:gains-access");

@id("palisade:outside")
@origin("built-in")
@reason("it is outside the served directories. list_allowed_directories shows them, and a person can add one to the server's arguments")
forbid (principal, action, resource in Pattern::"palisade:outside");

@id("palisade:state-directory")
@origin("built-in")
@reason("Palisade keeps its journal there, and never serves it")
forbid (principal, action, resource in Pattern::"palisade:state-directory");

@id("palisade:root")
@origin("built-in")
@reason("it is served by name, so it stays where it is")
forbid (principal, action in [Action::"move", Action::"delete"], resource in Pattern::"palisade:root");

@id("palisade:git")
@origin("built-in")
@reason("`.git` is never writable, and no rule lifts that")
forbid (principal, action in Action::"write", resource in Pattern::"palisade:git")
unless { resource in Pattern::"palisade:other-program" };

@id("palisade:secret-in-history")
@origin("built-in")
@reason("its repository tracks a file that may not be read, which git would show. A person can pass --allow-git-history")
forbid (principal, action in [Action::"read", Action::"write"], resource in Pattern::"palisade:secret-in-history");

@id("palisade:temporary")
@origin("built-in")
@reason("names that start with `.palisade-tmp-` are kept for unfinished writes")
forbid (principal, action, resource in Pattern::"palisade:temporary")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action == Action::"delete" };

@id("--allow-create")
@origin("--full-access")
permit (principal, action == Action::"create", resource);

@id("--allow-edit")
@origin("--full-access")
permit (principal, action == Action::"edit", resource);

@id("--allow-move")
@origin("--full-access")
permit (principal, action == Action::"move", resource);

@id("--allow-delete")
@origin("--full-access")
permit (principal, action == Action::"delete", resource);

// ==== Client configuration ====

// Changing these, or a rule source, needs `change_rules` as well as the change's own action.
//   .claude/
//   !.claude/worktrees/
//   .mcp.json
//   claude_desktop_config.json
//   .codex/
//   .gemini/
//   .geminiignore
//   .cursor/
//   .cursorignore
//   .opencode/
//   opencode.json
//   opencode.jsonc
//   .vscode/mcp.json
//   .vscode/settings.json
//   .vscode/tasks.json
//   .github/agents/
//   .github/hooks/
//   .github/mcp.json
//   .windsurf/
//   .roo/
//   .cline/
//   .clinerules/hooks/
//   .kiro/
//   !.kiro/specs/
//   .zed/

// ==== Built-in defaults ====

@id("built-in:forbidden:.env")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.env")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.env.*")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.env.*")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

// built-in: `!.env.{example,sample,template,dist}` takes its paths out of the `forbidden` Patterns that it outranks.

// built-in: `!.env.*.{example,sample,template,dist}` takes its paths out of the `forbidden` Patterns that it outranks.

@id("built-in:forbidden:id_rsa")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_rsa")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:id_dsa")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_dsa")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:id_ecdsa")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_ecdsa")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:id_ed25519")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:id_ed25519")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.ssh/")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.ssh/")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.aws/")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.aws/")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.gnupg/")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.gnupg/")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.netrc")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.netrc")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.git-credentials")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.git-credentials")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.envrc")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.envrc")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.pypirc")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.pypirc")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:.pgpass")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:.pgpass")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:*.tfstate")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:*.tfstate")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:*.tfstate.backup")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:*.tfstate.backup")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:forbidden:*.tfstate.*.backup")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:forbidden:*.tfstate.*.backup")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("built-in:ignore:.git")
@origin("built-in")
forbid (principal, action, resource in Pattern::"built-in:ignore:.git")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

// ==== .gitignore ====

@id(".gitignore:ignore:/target/")
@origin(".gitignore:1")
forbid (principal, action, resource in Pattern::".gitignore:ignore:/target/")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id(".gitignore:ignore:/dist/")
@origin(".gitignore:2")
forbid (principal, action, resource in Pattern::".gitignore:ignore:/dist/")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id(".gitignore:ignore:__pycache__/")
@origin(".gitignore:3")
forbid (principal, action, resource in Pattern::".gitignore:ignore:__pycache__/")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id(".gitignore:ignore:*.snap.new")
@origin(".gitignore:4")
forbid (principal, action, resource in Pattern::".gitignore:ignore:*.snap.new")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

// ==== AGENTS.md ====

@id("AGENTS.md:read_only:/Cargo.lock")
@origin("AGENTS.md:3")
forbid (principal, action in Action::"write", resource in Pattern::"AGENTS.md:read_only:/Cargo.lock")
unless { resource in Pattern::"palisade:partly-open" && action == Action::"create" };

@id("AGENTS.md:read_only:/LICENSE")
@origin("AGENTS.md:4")
forbid (principal, action in Action::"write", resource in Pattern::"AGENTS.md:read_only:/LICENSE")
unless { resource in Pattern::"palisade:partly-open" && action == Action::"create" };

// ==== examples/shop/.gitignore ====

@id("examples/shop/.gitignore:ignore:*.log")
@origin("examples/shop/.gitignore:1")
forbid (principal, action, resource in Pattern::"examples/shop/.gitignore:ignore:*.log")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

// ==== examples/shop/AGENTS.md ====

@id("examples/shop/AGENTS.md:forbidden:secrets/**")
@origin("examples/shop/AGENTS.md:3")
forbid (principal, action, resource in Pattern::"examples/shop/AGENTS.md:forbidden:secrets/**")
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:tracked" && action == Action::"list" };

@id("examples/shop/AGENTS.md:read_only:db/schema.sql")
@origin("examples/shop/AGENTS.md:5")
forbid (principal, action in Action::"write", resource in Pattern::"examples/shop/AGENTS.md:read_only:db/schema.sql")
unless { resource in Pattern::"palisade:partly-open" && action == Action::"create" };

// ==== fuzz/.gitignore ====

@id("fuzz/.gitignore:ignore:/target/")
@origin("fuzz/.gitignore:1")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/target/")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id("fuzz/.gitignore:ignore:/corpus/")
@origin("fuzz/.gitignore:2")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/corpus/")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id("fuzz/.gitignore:ignore:/artifacts/")
@origin("fuzz/.gitignore:3")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/artifacts/")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id("fuzz/.gitignore:ignore:/coverage/")
@origin("fuzz/.gitignore:4")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/coverage/")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

@id("fuzz/.gitignore:ignore:/Cargo.lock")
@origin("fuzz/.gitignore:5")
forbid (principal, action, resource in Pattern::"fuzz/.gitignore:ignore:/Cargo.lock")
unless { resource in Pattern::"palisade:other-program" }
unless { resource in Pattern::"palisade:named" && resource in Pattern::"palisade:on-request" && action in [Action::"list", Action::"read"] }
unless { resource in Pattern::"palisade:passage" && action in [Action::"list", Action::"create"] }
unless { resource in Pattern::"palisade:moves-along" && action == Action::"move" }
unless { resource in Pattern::"palisade:disposable" && action in [Action::"delete", Action::"create"] };

// ==== .palisade/policies/contract.cedar ====

@id(".palisade/policies/contract.cedar:keep-the-contract")
@origin(".palisade/policies/contract.cedar:2")
@reason("the schema and the fixed policies are edited in place, never removed")
forbid (principal, action in [Action::"move", Action::"delete"], resource)
when { resource in Directory::"schema" || resource in Directory::"policies" };
